import { nameOf } from "../../lock/object.ts";
import { STALL_MS } from "../../lock/rollout.ts";
import { formatSpan } from "../../lock/time.ts";
import type { GateOptions } from "./options.ts";
import type { GateView } from "./view.ts";

/** The plan that a dry run prints, and that a terminal is asked about. */
export function describePlan(views: GateView[], options: GateOptions, hasCommand: boolean): string[] {
  const followed = views.filter(({ stored }) => stored || !options.abort);
  const real = followed.filter(({ hasNoGate }) => !hasNoGate);
  const setting = real.map(({ workloads: [workload], stored }) =>
    stored
      ? `take over the gate on ${nameOf(workload)}`
      : `set a gate on ${nameOf(workload)} so that only its running revision may take locks`,
  );
  const start = [...setting, ...(hasCommand ? ["run the upgrade command"] : [])];
  if (options.reserveOnly) return start;

  const deposing = options.abort
    ? ""
    : `; depose the old Pods if a new one competes, and is unready for ${formatSpan(STALL_MS)}`;
  const following = followed.map(({ workloads: [workload], hasNoGate }) => {
    const admitting = hasNoGate ? "" : `, and admit the next revision once the last one has stopped${deposing}`;
    return `follow the rollout of ${nameOf(workload)}: open each lock whose holder has stopped${admitting}`;
  });
  return [...start, ...following, ...real.map(({ workloads: [workload] }) => `remove the gate on ${nameOf(workload)}`)];
}
