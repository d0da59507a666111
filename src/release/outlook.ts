/** Who could lead after a lock's holder, and what the user must hear if nobody could, or nobody did. */

import type { PodFinder } from "../holders/pod-finder.ts";
import { isLeftBy } from "../holders/rules/leftover.ts";
import { ownerOf } from "../holders/rules/pod-index.ts";
import { mayTakeOver, type Peer, whyNoReplacement } from "../holders/rules/standbys.ts";
import { peersAmong } from "../holders/standbys.ts";
import { locksAround } from "../holders/workloads.ts";
import { type Cluster, ifAble, workloadIfSeen } from "../kube/cluster.ts";
import { podOf } from "../lock/holder.ts";
import { nameOf, sameName } from "../lock/object.ts";
import type { Pod } from "../lock/pod.ts";
import type { LockReport } from "../lock/report.ts";
import { describeCommand, releaseCommand, replacementAdvice } from "../output/words/commands.ts";
import { present } from "../output/words/grammar.ts";
import { MAX_PODS_NAMED } from "../output/words/names.ts";
import { type Advice, remark } from "../output/words/outcome.ts";
import { refusal } from "../runtime/steps/refusals.ts";
import type { Target } from "./select.ts";
import type { ReleaseOptions } from "./steps/options.ts";
import type { ReleaseRefusal } from "./steps/refusals.ts";

export interface Outlook {
  /** Undefined where we cannot tell: we may not list them, or the holder has no controller. */
  peers?: Peer[];
  /** Why an eviction would bring no new Pod. */
  noReplacement?: string;
  /** The Node that leadership is to leave still takes new Pods. */
  isUncordoned?: boolean;
  /** Its workload is meant to run, and so to have a leader. */
  isWanted: boolean;
}

export async function outlookOf(
  cluster: Cluster,
  finder: PodFinder,
  { lock, pod, workload }: Target,
  { node, evict, force, to }: ReleaseOptions,
): Promise<Outlook> {
  if (!workload || (workload.kind === "pod" && !pod?.isStatic)) return { isWanted: false };
  const [isListed, details] = await Promise.all([
    ifAble(finder.load({ namespace: workload.namespace })),
    ifAble(workloadIfSeen(cluster, workload)),
  ]);
  const pods = isListed ? (finder.index.app(workload)?.pods ?? []) : undefined;
  const isWanted = details ? details.replicas !== 0 : !!pods?.length;
  if (!pod || !pods || !(evict || force || node || to)) return { isWanted };
  const [peers, nodes, all] = await Promise.all([
    peersAmong(pods, lock, pod, finder, node),
    ifAble(finder.nodes(details?.nodeSelector)),
    ifAble(finder.nodes()),
  ]);
  const isUncordoned = all?.some(({ name, isCordoned }) => name === node && !isCordoned);
  return { peers, isWanted, isUncordoned, noReplacement: whyNoReplacement(pod.workload, details, nodes, node) };
}

/** `evicted` are the Pods that this run evicts for other locks. */
export function noStandbyWarning({ pod }: Target, outlook: Outlook, evicted: Pod[], options: ReleaseOptions) {
  const peers = outlook.peers?.filter((peer) => !evicted.some((it) => sameName(it, peer.pod)));
  if (!pod || !peers || peers.some(({ obstacle }) => !obstacle)) return undefined;
  const lack = lackOfStandby(pod, peers);
  if (!options.evict || pod.isStatic) return remark(`${lack}, so nobody leads until a Pod starts or restarts`);
  if (outlook.noReplacement) return remark(`${lack}, and ${outlook.noReplacement}, so nobody may lead`);
  return remark(`${lack}, so nobody leads until its replacement starts`, ...cordon(outlook, options));
}

/** With `--node`, a holder that is deposed for nothing would even be kept from leading again. */
export function irreplaceable(
  { lock, pod }: Target,
  outlook: Outlook,
  options: ReleaseOptions,
): ReleaseRefusal | undefined {
  const { peers, noReplacement } = outlook;
  const { node, evict, to } = options;
  if (!node || to || !pod || !peers || peers.some(mayTakeOver) || (evict && !noReplacement)) return undefined;
  const lack = present([lackOfStandby(pod, peers), noReplacement]).join(", and ");
  const moving = [
    ...cordon(outlook, options),
    { purpose: "to have its Pod replaced on another node", changes: { evict: true } },
  ];
  const anyway = {
    purpose: "only if something else competes for it",
    command: releaseCommand(lock, lock.timed ? "--force" : "--evict"),
  };
  return refusal(
    "no-standby",
    `${nameOf(lock)} cannot leave node ${node}: ${lack}`,
    ...(noReplacement ? [anyway] : moving),
  );
}

function cordon({ isUncordoned }: Outlook, { node }: ReleaseOptions): Advice[] {
  return node && isUncordoned !== false
    ? [{ purpose: "to keep new Pods off that node", command: ["cordon", node] }]
    : [];
}

function lackOfStandby(pod: Pod, peers: Peer[]): string {
  const owner = ownerOf(pod);
  const causes = peers.slice(0, MAX_PODS_NAMED).map((peer) => `pod ${peer.pod.name} ${peer.obstacle?.words}`);
  const alone = `no other ${owner.kind === "pod" ? `${owner.name} Pod` : `Pod of ${nameOf(owner)}`} will be running`;
  return `pod ${pod.name} has no standby: ${causes.join(", ") || alone}`;
}

/** For a lock that nobody took. Undefined if its workload has moved on to another, and otherwise the ways on. */
export async function adviceForUnled(
  cluster: Cluster,
  { lock, holder, workload }: Target,
): Promise<Advice[] | undefined> {
  if (!workload) return undefined;
  const around = await ifAble(locksAround(cluster, workload.namespace, [workload]));
  const pods = (await ifAble(cluster.list("pod", { namespace: workload.namespace })))?.items ?? [];
  const report: LockReport = { lock, holder, state: "Free", reason: "" };
  if (around && isLeftBy(workload, report, around, pods)) return undefined;
  const lost = holder?.nodeReady === false ? pods.find(({ uid }) => uid === podOf(holder)?.uid) : undefined;
  const replace = lost ? replacementAdvice(lost) : [];
  const subject = workload.kind === "pod" ? lock : workload;
  return replace.length > 0 ? replace : [{ purpose: "to see why", command: describeCommand(subject) }];
}
