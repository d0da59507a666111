/** What the containers of one Pod have logged about elections. */

import type { PodFinder } from "../holders/pod-finder.ts";
import type { ElectionLog } from "../lock/election-log.ts";
import type { Container, Pod } from "../lock/pod.ts";
import type { PodLog } from "../safety/gate-ledger.ts";

export const UNREAD = { main: undefined, init: undefined };

export async function logsOf(pod: Pod, finder: PodFinder): Promise<Omit<PodLog, "atMs">> {
  const hasRun = ({ state, restarts }: Container) => state !== "waiting" || restarts > 0;
  const others = pod.otherContainers.filter(hasRun);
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
    pod.containers.every(hasRun) ? read([...pod.containers, ...others.filter(({ isInit }) => !isInit)]) : undefined,
    read(others.filter(({ isInit }) => isInit)),
  ]);
  return { main, init };
}
