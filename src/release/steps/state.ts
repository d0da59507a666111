/** Where the release of one lock stands. */

import type { Lock } from "../../lock/lock.ts";
import type { Subject } from "../../lock/object.ts";
import type { Pod } from "../../lock/pod.ts";
import type { Step } from "../../runtime/steps/effects.ts";
import type { SuccessorTracker } from "../../runtime/steps/successor.ts";
import type { ReleaseOptions } from "./options.ts";
import type { EnforcedChoice } from "./placement.ts";
import type { ReleaseRefusal } from "./refusals.ts";

export type ReleasePhase =
  /** Nothing is written. We look for a renewal, or for a proof. */
  | { at: "watch" }
  /** The holder's own Pod is evicted, and steps down by itself. A fence would only lengthen the time with no leader. */
  | { at: "step-down" }
  | { at: "prove" }
  | { at: "open" }
  /** Until `preferredUntilMs`, our preference kept some standbys out. */
  | { at: "confirm"; sinceMs: number; isOurDoing: boolean; preferredUntilMs?: number };

export interface Release {
  readonly phase: ReleasePhase;
  readonly options: ReleaseOptions;
  /** The lock as the user saw it. We never depose a holder that came after. */
  readonly first: Lock;
  /** The UID of the Pod that we evicted from a timed lock, or found terminating. */
  readonly evicted?: string;
  /** Our guess at the holder's Pod, from before the run. No proof rests on it, and it is never evicted for that. */
  readonly likelyPod?: Pod;
  /** That Pod's Node was not Ready then. */
  readonly isOnLostNode?: boolean;
  /** Why a holder that works must stay: nobody could take over where the user wants. */
  readonly irreplaceable?: ReleaseRefusal;
  /** For the marker. */
  readonly chosenFor?: Subject[];
  readonly choice?: EnforcedChoice;
  /** We stored the preference ahead of the opening. */
  readonly hasPreferred?: boolean;
  /** The successor took the lock while our preference stood. */
  readonly wasEnforced?: boolean;
  readonly tracker: SuccessorTracker;
}

export type ReleaseEnd =
  | { how: "free" | "replaced" }
  /** The Pod that `--to` names leads already. */
  | { how: "in-place" }
  | { how: "refused"; refusal: ReleaseRefusal }
  /** `waitedMs` is for how long no successor came. */
  | { how: "done"; isOurDoing: boolean; waitedMs?: number };

export type ReleaseStep = Step<Release, ReleaseEnd>;
