/** What the containers of one Pod have logged about elections. */

import type { PodFinder } from "../holders/pod-finder.ts";
import type { ElectionLog } from "../lock/election-log.ts";
import type { Container, Pod } from "../lock/pod.ts";
import type { PodLog } from "../safety/gate-ledger.ts";

export const UNREAD = { main: undefined, init: undefined };

export async function logsOf(pod: Pod, finder: PodFinder): Promise<Omit<PodLog, "atMs">> {
  const hasRun = ({ state, restarts }: Container) => state !== "waiting" || restarts > 0;
  // An init container that runs beside the others is a sidecar.
  const isSidecar = ({ state }: Container) => state === "running" && pod.containers.some(hasRun);
  const read = async (containers: Container[]): Promise<ElectionLog | undefined> => {
    const answers = await Promise.all(containers.map((container) => finder.logOf(pod, container)));
    const logs = answers.filter((answer) => typeof answer !== "string");
    if (logs.length === 0 || logs.length < answers.length) return undefined;
    return {
      mentions: logs.flatMap(({ mentions }) => mentions),
      waitsForLife: logs.some(({ waitsForLife }) => waitsForLife),
      isKeptOut: logs.some(({ isKeptOut }) => isKeptOut),
      keptFrom: logs.flatMap(({ keptFrom = [] }) => keptFrom),
    };
  };
  const [main, init] = await Promise.all([
    pod.containers.every(hasRun) ? read([...pod.containers, ...pod.otherContainers.filter(isSidecar)]) : undefined,
    read(pod.otherContainers.filter((container) => hasRun(container) && !isSidecar(container))),
  ]);
  return { main, init };
}
