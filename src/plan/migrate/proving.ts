/** What it takes to prove that those displaced from one lock of a move have stopped. */

import { SECOND_MS } from "../../lock/time.ts";
import type { Journal } from "../journal/journal.ts";
import { livePodOf } from "../journal/suspect.ts";
import { type View, waitFor } from "../step.ts";
import { proofWait } from "../writes.ts";
import type { LegOptions } from "./move.ts";
import type { Need } from "./turn.ts";

const EVICTION_RETRY_MS = 5 * SECOND_MS;

/** A for-life owner can lead again until the fence stands, so no proof from before that counts. */
export function isProved(source: Journal, { nowMs }: View): boolean {
  return source.unproved(nowMs).length === 0 && (source.lock.timed || source.isFenced);
}

export function proving(journal: Journal, options: LegOptions, view: View): Need {
  return (journal.lock.timed ? undefined : evicting(journal, options, view)) ?? { wait: proofWait(journal, view) };
}

export function evicting(journal: Journal, options: LegOptions, view: View): Need | undefined {
  if (!options.evict) return undefined;
  for (const suspect of journal.suspects.filter(({ proof }) => !proof)) {
    const pod = livePodOf(suspect, journal.history(view.sight));
    const attempt = pod && view.evictions.get(pod.uid);
    if (!pod || pod.terminating || (attempt && !attempt.blocked)) continue;
    const retryAtMs = (attempt?.atMs ?? Number.NEGATIVE_INFINITY) + EVICTION_RETRY_MS;
    if (view.nowMs >= retryAtMs) return { evict: pod };
    return { wait: { ...waitFor(`leave to evict pod ${pod.name}: ${attempt?.blocked}`), untilMs: retryAtMs } };
  }
  return undefined;
}
