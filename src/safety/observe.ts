/** The only way in which a lock's history changes. */

import { exists, type Part } from "../lock/lock.ts";
import type { Change } from "../lock/object.ts";
import type { PodEvidence } from "./evidence.ts";
import { type Located, withPods } from "./leader.ts";
import type { LockHistory, PossibleLeader, Proof } from "./ledger.ts";
import { afterReply, afterSending, type Intent, NO_WRITES, type OwnWrites } from "./own-writes.ts";
import { followPod } from "./proof.ts";
import { afterReading, type Reading } from "./reading.ts";

export type Observation =
  | ({ kind: "read" } & Reading)
  | { kind: "sending"; intent: Intent; change: Change; nowMs: number }
  | { kind: "applied"; intent: Intent; change: Change }
  /** The server would not create one of its objects for that reason. */
  | { kind: "no-namespace" }
  /** The answer to a leader's `lookup`. */
  | ({ kind: "located"; identity: string } & Located)
  | ({ kind: "pods" } & PodEvidence)
  | { kind: "proved"; identity: string; proof: Proof }
  /** We may want to open it once more, after someone has taken it. */
  | { kind: "start-over" };

export function observe(history: LockHistory, event: Observation): LockHistory {
  switch (event.kind) {
    case "read":
      return afterReading(history, event);
    case "sending": {
      const { intent, change, nowMs } = event;
      return withOwnWrites(history, change, (own, part) => afterSending(own, part, intent, change, nowMs));
    }
    case "applied": {
      // The fence has stood, even if a breach comes before our next read.
      const fencedByUs = history.fencedByUs || event.intent === "fence";
      return { ...withOwnWrites(history, event.change, (own) => afterReply(own, event.intent)), fencedByUs };
    }
    case "no-namespace":
      return { ...history, hasNoNamespace: !exists(history.lock) };
    case "located":
      return withLeader(history, event.identity, (leader) => withPods(leader, history, event));
    case "pods": {
      const follow = ({ pods }: PossibleLeader) => pods.map((pod) => followPod(pod, event));
      return { ...history, leaders: history.leaders.map((leader) => ({ ...leader, pods: follow(leader) })) };
    }
    case "proved": {
      const { identity, proof } = event;
      const sawItEnd =
        proof.kind === "termination" && history.leaders.some((it) => it.identity === identity && it.seenRunning);
      const proved = withLeader(history, identity, (leader) => ({ ...leader, proof }));
      return sawItEnd ? { ...proved, ledUntilMs: proof.atMs } : proved;
    }
    case "start-over": {
      const { ownWrites, opening, lock } = history;
      const isTaken =
        lock.parts[0].holder !== "" && (opening !== undefined || lock.parts.every(({ holder }) => holder));
      return isTaken && ownWrites.some(({ opened }) => opened)
        ? { ...history, opening: undefined, ownWrites: ownWrites.map(() => NO_WRITES) }
        : history;
    }
  }
}

function withOwnWrites(history: LockHistory, { ref }: Change, update: (own: OwnWrites, part: Part) => OwnWrites) {
  const ownWrites = history.ownWrites.map((own, index) => {
    const part = history.lock.parts[index];
    // Stryker disable next-line OptionalChaining: `ownWrites` has one entry for each part.
    return part?.ref.kind === ref.kind ? update(own, part) : own;
  });
  return { ...history, ownWrites };
}

function withLeader(history: LockHistory, identity: string, update: (leader: PossibleLeader) => PossibleLeader) {
  return {
    ...history,
    leaders: history.leaders.map((leader) => (leader.identity === identity ? update(leader) : leader)),
  };
}
