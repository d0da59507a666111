/** Who could take over from a leader. `release`, `describe` and the gate all ask here. */

import type { Mention } from "../../lock/election-log.ts";
import { keyOf, type Named, nameOf, sameName } from "../../lock/object.ts";
import { isUp, type Node, type Pod, type Workload, type WorkloadDetails } from "../../lock/pod.ts";

export interface Obstacle {
  why: "lost-node" | "down" | "excluded" | "other-lock" | "unheard";
  /** As a clause about the Pod. */
  words: string;
}

/** Another Pod of the leader's workload. Without an obstacle it is a standby. */
export interface Peer {
  pod: Pod;
  obstacle?: Obstacle;
}

export interface PeerEvidence {
  /** Undefined where we may not read its Node. */
  isNodeReady: boolean | undefined;
  /** The Node that leadership is to leave. */
  leaving?: string;
  /** For a Pod of another revision than the leader's, which may want another lock: what its log asks for. */
  asks?: { lock: Named; mentions: Mention[] };
}

export function obstacleOf(pod: Pod, { isNodeReady, leaving, asks }: PeerEvidence): Obstacle | undefined {
  if (isNodeReady === false) return { why: "lost-node", words: `is on node ${pod.node}, which is not Ready` };
  if (!(pod.isOutline ? pod.phase === "Running" && !pod.terminating : isUp(pod)))
    return { why: "down", words: `is ${pod.terminating ? "terminating" : "not running"}` };
  if (leaving !== undefined && pod.node === leaving) return { why: "excluded", words: `is on node ${leaving} too` };
  if (!asks || asks.mentions.some((mention) => sameName(mention, asks.lock))) return undefined;
  const [other] = asks.mentions;
  if (other) return { why: "other-lock", words: `waits for another lock, ${keyOf(other)}` };
  return { why: "unheard", words: "is of another revision, which may use another lock" };
}

/** A Pod whose log we cannot read may compete after all. */
export function mayTakeOver({ obstacle }: Peer): boolean {
  return obstacle === undefined || obstacle.why === "unheard";
}

/** Why an evicted Pod would have no replacement that can run, as far as names, selectors and cordons show. */
export function whyNoReplacement(
  workload: Workload | undefined,
  details: WorkloadDetails | undefined,
  nodes: Node[] | undefined,
  leaving: string | undefined,
): string | undefined {
  if (!workload) return "nothing would replace it";
  const name = nameOf(workload);
  if (workload.kind === "daemonset") return leaving && `${name} would replace it on the same node`;
  const isOpen = ({ name: node, ready, isCordoned }: Node) =>
    ready && node !== leaving && (details?.nodeName ? node === details.nodeName : !isCordoned);
  if (nodes?.some(isOpen) ?? (leaving === undefined || details?.nodeName !== leaving)) return undefined;
  return `no ${leaving ? "other " : ""}node can take a new Pod of ${name}`;
}
