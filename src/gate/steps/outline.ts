import type { PlannedStep } from "../../runtime/steps/progress.ts";
import type { GateOptions, GateView } from "./view.ts";

/** The plan that a dry run prints, and that a terminal is asked about. */
export function outline(views: GateView[], options: GateOptions, hasCommand: boolean): PlannedStep[] {
  const followed = views.filter(({ stored }) => stored || !options.abort);
  const real = followed.filter(({ isImagined }) => !isImagined);
  const start: PlannedStep[] = [
    ...real.map(({ workloads: [workload], stored }) => ({ do: stored ? "take-gate" : "set-gate", workload }) as const),
    ...(hasCommand ? [{ do: "run-upgrade" } as const] : []),
  ];
  if (options.reserveOnly) return start;
  return [
    ...start,
    ...followed.map(({ workloads: [workload], isImagined }): PlannedStep => {
      return { do: "follow-gate", workload, isImagined, mayDepose: !isImagined && !options.abort };
    }),
    ...real.map(({ workloads: [workload] }) => ({ do: "remove-gate", workload }) as const),
  ];
}
