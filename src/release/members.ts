/** Gives each lock of a release its part: where its leadership should go, and whether the policy can see to that. */

import { inLanes } from "../holders/lanes.ts";
import type { PodFinder } from "../holders/pod-finder.ts";
import { ownerOf } from "../holders/rules/pod-index.ts";
import { type Cluster, ifAble } from "../kube/cluster.ts";
import { uniqueBy } from "../lock/groups.ts";
import { type Lock, migrationMarker } from "../lock/lock.ts";
import { keyOf, nameOf, sameName, sameRef } from "../lock/object.ts";
import { isUp, type Pod } from "../lock/pod.ts";
import { rightsToWrite } from "../lock/rights.ts";
import { judge } from "../lock/verdict.ts";
import { POLICY_ADVICE } from "../output/words/commands.ts";
import { Failure, RefusalError, type Remark, remark } from "../output/words/outcome.ts";
import { lackOfRights, missingRights } from "../runtime/rights.ts";
import type { SelectedLocks, Target } from "./select.ts";
import type { Member } from "./steps/group.ts";
import type { ReleaseOptions } from "./steps/options.ts";
import { choiceFor, type SuccessorChoice } from "./steps/placement.ts";
import { beginRelease } from "./steps/release.ts";

export interface LocksToRelease {
  /** In the order of the selection's targets. */
  members: Member[];
  wish: SuccessorChoice | undefined;
  /** Each is worth saying only if the run goes ahead with that member. */
  warnings: Remark[][];
}

export async function assignMembers(
  cluster: Cluster,
  { targets, finder }: SelectedLocks,
  options: ReleaseOptions,
): Promise<LocksToRelease> {
  const asked = targets.filter(({ chosenBy }) => chosenBy !== "eviction");
  const wish = await wishOf(cluster, asked, options);
  const isInPlace = ({ lock, holder, pod }: Target) =>
    wish?.for === "pod" &&
    pod !== undefined &&
    sameName(pod, wish.pod) &&
    judge(lock, holder, cluster.serverNowMs()).state === "Held";
  const leaving = asked.flatMap((target) => (options.evict && target.pod && !isInPlace(target) ? target.pod : []));

  const parts = await inLanes(targets, async (target): Promise<[Member, Remark[]]> => {
    const { lock, holder, pod, chosenBy } = target;
    const isExtra = chosenBy === "eviction";
    const release = { ...beginRelease(lock, optionsFor(target, options)), likelyPod: pod };
    const member: Member = { release, isExtra, effects: [] };
    if (isExtra) return [member, []];
    if (holder && isInPlace(target)) {
      const tracker = { previous: holder.identity, successor: { holder, atMs: 0 } };
      return [{ ...member, release: { ...release, tracker }, end: { how: "in-place" } }, []];
    }

    const peers = pod && (await peersOf(pod, finder));
    const isStandby = (peer: Pod) =>
      peer.phase === "Running" &&
      peer.node !== options.node &&
      ![pod, ...leaving].some((it) => it && sameName(it, peer));
    const isAlone = peers !== undefined && !peers.some(isStandby);
    // With nobody else to take it, keeping the old leader out would only leave the lock idle.
    const prefers = wish && canCarryPreference(lock) && !(isAlone && wish.for === "another-pod");
    const isEnforced = prefers && (await canPrefer(cluster, lock, wish, options));
    const choice = isEnforced ? choiceFor(wish, lock, pod, peers ?? []) : undefined;
    const warnings = [
      pod && isAlone && (options.evict || options.force) && noStandby(pod, options.node),
      prefers && !isEnforced && wish.for === "another-node" && nodeMayWin(wish.node),
      pod && wish?.for === "pod" && strangerChosen(wish.pod, pod),
    ];
    return [{ ...member, release: { ...release, choice } }, warnings.filter((it) => !!it)];
  });
  return { members: parts.map(([member]) => member), wish, warnings: parts.map(([, warnings]) => warnings) };
}

/** The user's word covers only a holder that they can have meant, and `--force` only a lock that they asked for. */
function optionsFor({ chosenBy }: Target, options: ReleaseOptions): ReleaseOptions {
  if (chosenBy === "eviction")
    return { ...options, force: false, assumeStopped: false, to: undefined, node: undefined };
  return chosenBy === "guess" ? { ...options, assumeStopped: false } : options;
}

async function wishOf(
  cluster: Cluster,
  targets: Target[],
  { to, node, force }: ReleaseOptions,
): Promise<SuccessorChoice | undefined> {
  if (to === undefined || targets.length === 0)
    return node ? { for: "another-node", node } : force ? { for: "another-pod" } : undefined;
  // A lock can be in another namespace than its Pods.
  const places = targets
    .flatMap(({ pod, lock }) => [pod ?? lock, lock])
    .map(({ namespace }) => ({ namespace, name: to }));
  for (const place of uniqueBy(places, keyOf)) {
    const pod = await cluster.get("pod", place);
    if (!pod) continue;
    if (node && pod.node === node) throw new Failure(`pod ${to} is on node ${node}, which leadership is to leave`);
    if (isUp(pod)) return { for: "pod", pod };
    throw new RefusalError(`pod ${to} cannot lead: it is ${pod.terminating ? "terminating" : "not running"}`);
  }
  const { namespace = "" } = places[0] ?? {};
  throw new Failure(`no pod ${to} in namespace ${namespace}`, {
    purpose: "to list them",
    command: ["get", "pods", "-n", namespace],
  });
}

/** Undefined where we cannot tell: we may not list them, or it has no controller. */
async function peersOf(pod: Pod, finder: PodFinder): Promise<Pod[] | undefined> {
  const isKnown = (pod.workload || pod.isStatic) && (await ifAble(finder.load({ namespace: pod.namespace })));
  return isKnown ? (finder.index.app(ownerOf(pod))?.pods ?? []) : undefined;
}

/** `node` is the one that leadership should leave. */
function noStandby(pod: Pod, node: string | undefined): Remark {
  const owner = ownerOf(pod);
  const others = owner.kind === "pod" ? `no other ${owner.name} Pod` : `no other Pod of ${nameOf(owner)}`;
  const lack = `${others} will be running${node ? " on another node" : ""}`;
  return remark(`pod ${pod.name} has no standby: ${lack}, so nobody leads until a Pod starts or restarts`);
}

function nodeMayWin(node: string): Remark {
  const message = `the admission policy for successors is not in force, so a Pod on node ${node} may take a lock again`;
  return remark(message, POLICY_ADVICE);
}

function strangerChosen(chosen: Pod, leader: Pod): Remark | undefined {
  const owner = ownerOf(leader);
  if (!leader.workload || sameRef(ownerOf(chosen), owner)) return undefined;
  return remark(`pod ${chosen.name} is not part of the leader's ${nameOf(owner)}, and may not compete`);
}

/** The release itself refuses the others, or has nothing to choose. */
function canCarryPreference(lock: Lock): boolean {
  return lock.timed && !lock.parts[0].format.offLimits && !migrationMarker(lock);
}

/** The probe is itself a dry run, so it is made even for one. */
async function canPrefer(
  cluster: Cluster,
  lock: Lock,
  wish: SuccessorChoice,
  { dryRun }: ReleaseOptions,
): Promise<boolean> {
  if (dryRun === "client" && wish.for === "another-pod") return false;
  const isInForce = await cluster.quiet().enforcesPreference(lock);
  if (isInForce || wish.for !== "pod") return isInForce === true;
  const missing = await missingRights(cluster, rightsToWrite(lock, true));
  if (missing.length > 0) throw lackOfRights(missing);
  const state = isInForce === false ? "is not installed" : "did not answer our test";
  throw new RefusalError(`--to needs the admission policy (Kubernetes 1.30 or later), which ${state}`, POLICY_ADVICE);
}
