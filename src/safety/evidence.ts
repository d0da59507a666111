/** What a run knows of Pods and Nodes. */

import type { Holder } from "../lock/holder.ts";
import type { Lock } from "../lock/lock.ts";
import type { Named } from "../lock/object.ts";
import type { Pod, PodHistory } from "../lock/pod.ts";
import type { Trace } from "./certainty.ts";

export interface PodLookup {
  /** Our best guess. */
  holder(lock: Lock, identity: string): Holder;
  trace(lock: Lock, identity: string): Trace;
  /** Undefined where we cannot see. */
  history(place: Named): PodHistory | undefined;
  podsIn(namespaces: string[]): Pod[];
  /** False for a Node that has been deleted, and undefined if we may not read it. */
  isNodeReady(name: string | undefined): boolean | undefined;
  /** The server's time of that Node's last heartbeat, if we may read it. */
  lastHeardMs(node: string | undefined): number | undefined;
  /** Its log shows that it has lost a lock, and waits for it again. */
  competesAgain(pod: Pod): boolean;
}

/** Times are on our monotonic clock, unless the server's. */
export interface PodEvidence {
  nowMs: number;
  serverNowMs: number;
  pods: Pick<PodLookup, "history" | "isNodeReady" | "lastHeardMs" | "competesAgain">;
}

export interface Evidence extends PodEvidence {
  pods: PodLookup;
}
