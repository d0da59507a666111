/** What the type checker must reject. A line that it accepts makes its `@ts-expect-error` an error. */

import type { Lock } from "../../src/lock/lock.ts";
import type { TrackedPod } from "../../src/lock/marker.ts";
import type { Change } from "../../src/lock/object.ts";
import type { Pod } from "../../src/lock/pod.ts";
import type { Effect } from "../../src/runtime/steps/effects.ts";
import type { CertainPod, Trace } from "../../src/safety/certainty.ts";
import { podsOfName, type Renewal, type Sightings } from "../../src/safety/certainty.ts";
import { mayOpen, type OpenRequest, openChange, type Permit } from "../../src/safety/permit.ts";
import { type PodEvidence, proveByPods } from "../../src/safety/proof.ts";

export function withoutPermit(lock: Lock, part: Permit["part"], request: OpenRequest, change: Change): Effect[] {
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
  evidence: PodEvidence,
  at: Renewal,
  seen: Sightings,
): Effect {
  // @ts-expect-error: a Pod that merely matches proves nothing
  proveByPods([tracked], evidence);
  // @ts-expect-error: a trace may be probable
  const pods: CertainPod[] = podsOfName(trace, at, seen);
  // @ts-expect-error: nor can a certain one be written out
  podsOfName({ kind: "certain", place: pod, former: undefined }, at, seen);
  proveByPods(pods, evidence);
  // @ts-expect-error: only `podToEvict` chooses a Pod
  return { kind: "evict", pod };
}
