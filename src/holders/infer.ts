/** For the commands that only read: finds the Pods of holders that a name alone does not give, and says which are certain. */

import type { Query } from "../kube/cluster.ts";
import { type Holder, nodeOf, podOf } from "../lock/holder.ts";
import { endsAsGenerated, hostOf } from "../lock/identity.ts";
import { type Lock, purposeOfLock } from "../lock/lock.ts";
import { sameName } from "../lock/object.ts";
import { type Pod, UNKNOWN_HOSTNAME } from "../lock/pod.ts";
import { judge } from "../lock/verdict.ts";
import { isCertainHolder } from "../safety/certainty.ts";
import { FEW, type HostSurvey } from "./host-search.ts";
import { inLanes } from "./lanes.ts";
import type { PodFinder } from "./pod-finder.ts";
import {
  addressIn,
  mayHaveStartedUnseen,
  type Nodes,
  nodeIn,
  type Suspects,
  startedAs,
  suspectsOf,
} from "./rules/inference.ts";
import { PodIndex } from "./rules/pod-index.ts";
import { bestFits, isWrittenBy, phrasesOf } from "./rules/users.ts";

export interface Holding {
  lock: Lock;
  holder: Holder | undefined;
}

type Held = Holding & { holder: Holder };

/** Replaces the `holder` of each. */
export async function inferHolders(holdings: Holding[], around: HostSurvey, finder: PodFinder, serverNowMs: number) {
  const held = holdings.filter((it): it is Held => it.holder !== undefined && !purposeOfLock(it.lock));
  const unplaced = held.filter(({ lock, holder }) => lock.timed && holder.pod.kind === "unseen");
  const recurring = held.filter(({ lock, holder }) => !isOwned(lock) && podOf(holder)?.hasGeneratedName === false);
  for (const each of held) each.holder = { isCertain: isCertainHolder(each.lock, each.holder), ...each.holder };
  if (unplaced.length + recurring.length === 0) return;

  const nodes: Nodes = (host) => {
    const known = around.nodesNamed(host).map(({ name }) => name);
    return known.length > 0 ? known : finder.index.nodesNamed(host);
  };
  const isComplete = await gather(unplaced, recurring, { around, finder, nodes });
  const hostnames = new Set(finder.index.pods.flatMap((pod) => (hasOtherHostname(pod) ? pod.namespace : [])));
  for (const each of recurring) {
    const name = podOf(each.holder)?.name ?? "";
    const search = { pods: finder.index.named(name), former: undefined, nodes: nodes(name) };
    const isWhole = isComplete && !hostnames.has(each.lock.namespace);
    each.holder.isCertain ||= isCertainHolder(each.lock, each.holder, { ...search, isComplete: isWhole });
  }
  await inLanes(unplaced, async (each) => {
    const suspects = suspectsOf(each.lock, each.holder, finder.index, nodes);
    const found = suspects && (await choose(each.lock, suspects, finder));
    if (!found) return;
    const { pod, clue } = found;
    const at = (sighting: Pod): Holder => ({
      identity: each.holder.identity,
      pod: { kind: "found", pod: sighting },
      node: pod.node,
      nodeReady: nodeOf(pod, around)?.ready,
      isCertain: pod.hasGeneratedName && each.holder.identity.includes(pod.name),
      clue,
    });
    const isWell = pod.phase === "Running" && judge(each.lock, at(pod), serverNowMs).state === "Held";
    const sighting = isWell ? pod : await finder.whole(pod);
    if (sighting) each.holder = at(sighting);
  });
}

function isOwned({ style }: Lock): boolean {
  return style === "for-life";
}

function hasOtherHostname({ hostname, name }: Pod): boolean {
  return hostname === UNKNOWN_HOSTNAME || (hostname !== undefined && hostname !== name);
}

/** Loads the Pods that any rule may need. Resolves to whether our rights allowed all of it. */
async function gather(
  unplaced: Held[],
  recurring: Held[],
  { around, finder, nodes }: { around: HostSurvey; finder: PodFinder; nodes: Nodes },
): Promise<boolean> {
  const all = [...unplaced, ...recurring];
  const namespaces = [...new Set(all.map(({ lock }) => lock.namespace))].filter((it) => around.searched(it));
  const isWide = all.length > FEW && around.searched();
  const [hasNodes, sawAll] = await Promise.all([around.findAllNodes(), isWide && finder.load({})]);
  if (sawAll) return hasNodes;

  const sawHomes = await inLanes(namespaces, (namespace) => finder.load({ namespace }));
  if (isWide || !around.searched()) return false;
  const queries = [
    ...unplaced.flatMap(({ holder }) => queriesFor(holder.identity, nodes)),
    ...recurring.map(({ holder }) => ({ name: podOf(holder)?.name })),
  ];
  const sawOthers = await inLanes(queries, (query) => finder.load(query));
  return hasNodes && ![...sawHomes, ...sawOthers].includes(false);
}

/** Where in other namespaces the holder's Pod can be. */
function queriesFor(identity: string, nodes: Nodes): Query[] {
  const [node, address] = [nodeIn(identity, nodes), addressIn(identity)];
  const names = phrasesOf(identity).filter((name) => name !== hostOf(identity) && endsAsGenerated(name));
  return [
    ...(node ? [{ node }] : []),
    ...(address ? [{ address }] : []),
    ...names.slice(0, 4).map((name) => ({ name })),
  ];
}

/** The one among several that is the holder. Their whole specs may tell, or else their logs. */
async function choose(lock: Lock, { pods, clue, needsLog, startedMs }: Suspects, finder: PodFinder) {
  const only = (some: Pod[], why = clue) => (some[0] && some.length === 1 ? { pod: some[0], clue: why } : undefined);
  if (pods.length <= 1 && !needsLog && startedMs === undefined) return only(pods);
  if (pods.length > FEW) return undefined;

  const whole = (await Promise.all(pods.map((pod) => finder.whole(pod)))).filter((pod) => pod !== undefined);
  const { apps } = new PodIndex(whole);
  const isUnseen = (pod: Pod) => startedMs !== undefined && mayHaveStartedUnseen(pod, startedMs);
  const fitting = (needsLog ? apps : bestFits(lock, apps))
    .flatMap((app) => app.pods)
    .filter((pod) => startedMs === undefined || startedAs(pod, startedMs).containers.length > 0 || isUnseen(pod));
  const isEnough = (pod: Pod) => !needsLog && (startedMs === undefined || startedAs(pod, startedMs).isAtOnce);
  if (fitting.length === 1 && fitting.every(isEnough)) return only(fitting);

  const told = await Promise.all(fitting.map(async (pod) => ({ pod, says: await statusInLog(lock, pod, finder) })));
  const leading = told.filter(({ says }) => says === "leads").map(({ pod }) => pod);
  if (leading.length > 0) return only(leading, "its log says that it took the lock");
  const left = told
    .filter(({ pod, says }) => says === undefined && (isEnough(pod) || isUnseen(pod)))
    .map(({ pod }) => pod);
  return left.every(isEnough) ? only(left) : undefined;
}

async function statusInLog(lock: Lock, pod: Pod, finder: PodFinder) {
  const writers = pod.containers.filter(({ programs }) => isWrittenBy(lock, programs));
  const logs = await Promise.all((writers.length > 0 ? writers : pod.containers).map((it) => finder.logOf(pod, it)));
  return logs.flatMap((log) => (typeof log === "string" ? [] : log.mentions)).find((it) => sameName(it, lock))?.status;
}
