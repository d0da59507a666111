/** Gives each lock of a release its part: where its leadership should go, and whether the policy can see to that. */

import type { PodFinder } from "../holders/pod-finder.ts";
import { ownerOf } from "../holders/rules/pod-index.ts";
import { mayTakeOver, obstacleOf } from "../holders/rules/standbys.ts";
import { type Cluster, ClusterError } from "../kube/cluster.ts";
import { durationOf, type Lock, migrationMarker } from "../lock/lock.ts";
import { type Named, nameOf, sameName, sameRef } from "../lock/object.ts";
import type { Pod } from "../lock/pod.ts";
import { describeLack, rightsToWrite } from "../lock/rights.ts";
import { judge } from "../lock/verdict.ts";
import { POLICY_ADVICE } from "../output/words/commands.ts";
import { Failure, RefusalError, type Remark, remark } from "../output/words/outcome.ts";
import { missingRights } from "../runtime/rights.ts";
import { withTimeForStandby } from "../runtime/steps/options.ts";
import { irreplaceable, type Outlook, outlookOf } from "./outlook.ts";
import type { Target } from "./select.ts";
import type { Member } from "./steps/member.ts";
import type { ReleaseOptions } from "./steps/options.ts";
import { choiceFor, type SuccessorChoice } from "./steps/placement.ts";
import { beginRelease } from "./steps/release.ts";

/** One lock of a run, with all that we looked up for it. */
export interface Assignment {
  readonly target: Target;
  readonly outlook: Outlook;
  readonly wish?: SuccessorChoice;
  /** Worth saying only if the run goes ahead with it. */
  readonly warnings: Remark[];
  /** As of its last step. */
  member: Member;
}

export async function assign(
  cluster: Cluster,
  finder: PodFinder,
  target: Target,
  asked: ReleaseOptions,
): Promise<Assignment> {
  const { lock, holder, pod, chosenBy } = target;
  const options = optionsFor(target, asked);
  if (chosenBy === "eviction") return plainAssignment(target, options);
  const [wish, outlook] = await Promise.all([
    wishOf(cluster, finder, [pod ?? lock, lock], options),
    outlookOf(cluster.quiet(), finder, target, options),
  ]);
  const { member } = plainAssignment(
    target,
    outlook.isWanted ? withTimeForStandby(options, durationOf(lock) ?? 0) : options,
  );
  const chosen = wish?.for === "pod" ? wish.pod : undefined;
  if (holder && pod && chosen && sameName(pod, chosen) && judge(lock, holder, cluster.serverNowMs()).state === "Held") {
    const release = { ...member.release, tracker: { previous: holder.identity, successor: { holder, atMs: 0 } } };
    return { target, outlook, wish, warnings: [], member: { ...member, release, end: { how: "in-place" } } };
  }
  const { peers } = outlook;
  const { obstacle } = peers?.find((peer) => chosen && sameName(peer.pod, chosen)) ?? {};
  if (obstacle?.why === "other-lock") throw new RefusalError(`pod ${options.to} cannot lead: it ${obstacle.words}`);
  // With nobody else to take it, keeping the old leader out would only leave the lock idle.
  const isAlone = peers !== undefined && !peers.some(mayTakeOver);
  const prefers = wish && canCarryPreference(lock) && !(isAlone && wish.for === "another-pod");
  const isEnforced = prefers && (await canPrefer(cluster, lock, wish, options));
  const choice = isEnforced ? choiceFor(wish, lock, pod, peers?.map((peer) => peer.pod) ?? []) : undefined;
  const warnings = [
    prefers && !isEnforced && wish.for === "another-node" && nodeMayWin(wish.node),
    pod && chosen && strangerChosen(chosen, pod),
    obstacle && remark(`pod ${options.to} ${obstacle.words}`),
  ].filter((it) => !!it);
  const release = { ...member.release, choice, irreplaceable: irreplaceable(target, outlook, options) };
  return { target, outlook, wish, warnings, member: { ...member, release } };
}

/** With no wish about its successor. */
export function plainAssignment(target: Target, options: ReleaseOptions): Assignment {
  const { lock, holder, pod: likelyPod, chosenBy, chosenFor } = target;
  const release = { ...beginRelease(lock, options), likelyPod, chosenFor, isOnLostNode: holder?.nodeReady === false };
  const member = { release, isExtra: chosenBy === "eviction", effects: [] };
  return { target, outlook: { isWanted: false }, warnings: [], member };
}

/** The user's word covers only a holder that they can have meant, and `--force` only a lock that they asked for. */
function optionsFor({ chosenBy }: Target, options: ReleaseOptions): ReleaseOptions {
  const unasked = { ...options, force: false, assumeStopped: false, to: undefined, node: undefined };
  if (chosenBy === "eviction") return unasked;
  if (chosenBy === "fence") return { ...unasked, evict: false };
  return chosenBy === "guess" ? { ...options, assumeStopped: false } : options;
}

/** The Pod of `--to` is looked for beside each of `places`, since a lock can be in another namespace than its Pods. */
export async function wishOf(
  cluster: Cluster,
  finder: PodFinder,
  places: Pick<Named, "namespace">[],
  { to, node, force }: ReleaseOptions,
): Promise<SuccessorChoice | undefined> {
  if (to === undefined) return node ? { for: "another-node", node } : force ? { for: "another-pod" } : undefined;
  const namespaces = [...new Set(places.map(({ namespace }) => namespace))];
  for (const namespace of namespaces) {
    const pod = await cluster.get("pod", { namespace, name: to });
    if (!pod) continue;
    if (node && pod.node === node) throw new Failure(`pod ${to} is on node ${node}, which leadership is to leave`);
    const isNodeReady = (await finder.nodes())?.find(({ name }) => name === pod.node)?.ready;
    const obstacle = obstacleOf(pod, { isNodeReady });
    if (obstacle) throw new RefusalError(`pod ${to} cannot lead: it ${obstacle.words}`);
    return { for: "pod", pod };
  }
  const [namespace = ""] = namespaces;
  throw new Failure(`no pod ${to} in namespace ${namespace}`, {
    purpose: "to list them",
    command: ["get", "pods", "-n", namespace],
  });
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
  if (missing.length > 0) throw new ClusterError("forbidden", describeLack(missing));
  const state = isInForce === false ? "is not installed" : "did not answer our test";
  throw new RefusalError(`--to needs the admission policy (Kubernetes 1.30 or later), which ${state}`, POLICY_ADVICE);
}
