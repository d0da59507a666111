/** What the type checker must reject. A line that it accepts makes its `@ts-expect-error` an error. */

import type { GateAct } from "../../src/gate/steps/acts.ts";
import type { Gate } from "../../src/lock/gate.ts";
import type { Lock } from "../../src/lock/lock.ts";
import type { TrackedPod } from "../../src/lock/marker.ts";
import type { Change } from "../../src/lock/object.ts";
import type { Pod } from "../../src/lock/pod.ts";
import type { Effect } from "../../src/runtime/steps/effects.ts";
import { type CertainPod, podsOfName, type Renewal, type Sightings, type Trace } from "../../src/safety/certainty.ts";
import type { PodEvidence } from "../../src/safety/evidence.ts";
import type { GatePod } from "../../src/safety/gate-ledger.ts";
import type { LockHistory, PossibleLeader } from "../../src/safety/ledger.ts";
import { observe } from "../../src/safety/observe.ts";
import { type FenceBarrier, mayOpen, openChange, type Permit } from "../../src/safety/permit.ts";
import { proveByPods, type Question } from "../../src/safety/proof.ts";

export function withoutPermit(lock: Lock, part: Permit["part"], request: FenceBarrier, change: Change): Effect[] {
  // @ts-expect-error: a permit cannot be written out
  openChange({ to: "release", lock, part }, 0);
  return [
    // @ts-expect-error: the answer may be what blocks it
    { kind: "open", permit: mayOpen(request, 0) },
    // @ts-expect-error: no effect carries a change of its own
    { kind: "open", change },
  ];
}

export function onAGuess(
  pod: Pod,
  tracked: TrackedPod,
  trace: Trace,
  question: Question,
  evidence: PodEvidence,
  at: Renewal,
  seen: Sightings,
): Effect {
  // @ts-expect-error: a Pod that merely matches proves nothing
  proveByPods([tracked], question, evidence);
  // @ts-expect-error: a trace may be probable
  const pods: CertainPod[] = podsOfName(trace, at, seen);
  // @ts-expect-error: nor can a certain one be written out
  podsOfName({ kind: "certain", place: pod, former: undefined }, at, seen);
  proveByPods(pods, question, evidence);
  // @ts-expect-error: only `podToEvict` chooses a Pod
  return { kind: "evict", pod };
}

export function throughAGate(gate: Gate): GateAct[] {
  return [
    // @ts-expect-error: a gate's permit cannot be written out either
    { do: "let-in", permit: { gate } },
    // @ts-expect-error: no other write lifts a gate
    { do: "update", update: { ...gate, revision: "", stage: "lifted" } },
    // @ts-expect-error: or admits a revision
    { do: "update", update: { ...gate, revision: "new", stage: "open" } },
  ];
}

export function withoutProof(history: LockHistory, leader: PossibleLeader, pod: GatePod): [PossibleLeader, GatePod] {
  const proof = { kind: "silence", atMs: 0 } as const;
  // @ts-expect-error: a proof cannot be written out
  observe(history, { kind: "proved", identity: leader.identity, proof });
  return [
    // @ts-expect-error: nor put on a lock's holder
    { ...leader, proof },
    // @ts-expect-error: or on a Pod at a gate
    { ...pod, proof },
  ];
}
