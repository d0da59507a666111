/** What one step of a gate is asked, and what it answers. */

import type { Workload } from "../../lock/pod.ts";
import type { EvictablePod } from "../../safety/eviction.ts";
import type { GateAct } from "./acts.ts";
import type { GateOptions } from "./options.ts";
import { become, type GateEnd, type GateState } from "./state.ts";
import type { GateWait } from "./words.ts";

/** What the run as a whole asks of each gate. */
export interface GateGoal {
  options: GateOptions;
  /** For a gate that we set. No two may share one: it names the gate's own policy, and tells its probes apart. */
  gateId: string;
  /** `wind-up` is for `--abort`, and for a run that is called off. It deposes nobody, and removes an idle gate. */
  aim: "follow" | "wind-up";
  /** Whether the upgrade has been made. `if-changed` where we have no command, and watch for someone else's. */
  isOver: boolean | "if-changed";
  /** It is no longer watched, so its gate goes once that is idle. */
  isRetiring?: boolean;
  /** It may share a lock with that workload, whose old Pods can still lead. */
  turnsWith?: Workload;
}

export interface GateStep {
  state: GateState;
  acts: GateAct[];
  evictions?: EvictablePod[];
  wait?: GateWait;
  /** When to step again, if nothing happens sooner. */
  untilMs?: number;
  /**
   * `now`: it lets another revision in. `back`: it reopens. `later`: the Pods of an earlier template may still lead.
   * `if-changed`: no upgrade has come to it yet.
   */
  turn?: "now" | "back" | "later" | "if-changed";
}

export function ended(state: GateState, end: GateEnd): GateStep {
  return { state: become(state, { at: "ended", end }), acts: [] };
}
