/** How an upgrade behind gates ended, in words. */

import { leaderChangeJson } from "../command/outcome.ts";
import { describeHolder } from "../lock/holder.ts";
import { nameOf, sameRef } from "../lock/object.ts";
import type { Workload } from "../lock/pod.ts";
import { lockIdJson } from "../output/locks.ts";
import { describeCommand } from "../output/words/commands.ts";
import { present } from "../output/words/grammar.ts";
import { gapWords } from "../output/words/names.ts";
import { type Advice, type Ending, ending, type Outcome, type Remark, remark } from "../output/words/outcome.ts";
import { withTimeToFinish } from "../runtime/steps/again.ts";
import { earlyEnding, type Halt, haltEnding } from "../runtime/steps/ends.ts";
import { refusalRemark } from "../runtime/steps/refusals.ts";
import type { GateResult } from "./run.ts";
import { type GateOptions, gateAgain } from "./steps/options.ts";
import type { LockOutcome } from "./steps/outcomes.ts";
import { noPolicy } from "./steps/preflight.ts";
import type { Lifted, VoidCause } from "./steps/state.ts";
import { newestRevision } from "./steps/wanted.ts";
import { leakWords, revisionWords } from "./steps/words.ts";

type Report = GateResult["workloads"][number];

export function gateOutcome(result: GateResult, asked: GateOptions): Outcome & { extra: object } {
  const plan = result.end.how === "dry-run" ? result.end.plan : undefined;
  const { status, remarks } = endingOf(result, asked);
  const leaks = result.workloads.flatMap((report) =>
    overlapWords(report).map((words) =>
      remark(words, { purpose: "to see who leads", command: describeCommand(report.workload) }),
    ),
  );
  const ended: Ending = { status: leaks.length > 0 ? "failed" : status, remarks: [...leaks, ...remarks] };
  return { ...ended, successions: [], plan, extra: { workloads: result.workloads.map(reportJson) } };
}

const VOID: Record<VoidCause, string> = {
  lapsed: "lapsed while this run was held up",
  unenforced: "was no longer enforced, as if its policy or binding had been deleted",
  deleted: "was deleted by someone else",
};

/** Each sign that two have led at once. */
function overlapWords({ workload, state: { leak, isReady, sawOther }, end, wasUnenforced }: Report): string[] {
  const name = nameOf(workload);
  const cause = end && end.how in VOID ? (end.how as VoidCause) : wasUnenforced ? "unenforced" : undefined;
  const overlaps = (end?.how === "lifted" && !leak ? end.overlaps : []).map(({ lock, why }) =>
    why === "emptied"
      ? `someone emptied ${nameOf(lock)} under its leader, as a manifest can, so two may have led at once`
      : `an old Pod of ${name} took ${nameOf(lock)} beside the lock that it replaces, so two may have led at once`,
  );
  const harm = isReady || sawOther ? "two versions may lead at once" : "the upgrade did not begin";
  const lost = cause && `the gate on ${name} ${VOID[cause]}, so ${harm}`;
  return present([leak && leakWords(workload, leak), lost, ...overlaps]);
}

/** A run follows a rollout until its time is up, but what went wrong before that says more. */
function haltedEnding(halt: Halt, result: GateResult, asked: GateOptions): Ending {
  const halted = haltEnding(halt, standing(result, withTimeToFinish(asked, halt)));
  const { upgrade, workloads } = result;
  const back = workloads.filter(({ state }) => state.wentBack && state.phase.at !== "confirm");
  const faults = [
    ...(upgrade.state === "failed" ? [`the upgrade command ${upgrade.how}`] : []),
    ...back.map(
      ({ workload }) => `the new Pods of ${nameOf(workload)} did not lead well, so we let its old ones in again`,
    ),
  ];
  if (halt.cause !== "timeout" || faults.length === 0) return halted;
  const status = upgrade.state === "failed" ? "failed" : "went-back";
  return { status, remarks: [joined([...faults.map((fault) => remark(fault)), ...halted.remarks])] };
}

/** Workloads that compete for one lock have one leader between them, which may be the other's Pod. */
function withPeersLeaders(reports: Report[]): Report[] {
  const all = reports.flatMap(({ end }) => (end?.how === "lifted" ? [end.outcomes] : []));
  const takesOver = (theirs: LockOutcome[], own: LockOutcome[]) =>
    theirs.some(({ successor }) => successor) &&
    theirs.every(({ change, lock }) => change === "new" || own.some((it) => sameRef(it.lock, lock)));
  return reports.map(({ end, ...report }) => {
    const isLed = end?.how === "lifted" && all.some((theirs) => takesOver(theirs, end.outcomes));
    return { ...report, end: isLed ? { ...end, noSuccessor: undefined } : end };
  });
}

function endingOf(result: GateResult, asked: GateOptions): Ending {
  const { end, upgrade } = result;
  const workloads = withPeersLeaders(result.workloads);
  switch (end.how) {
    case "refused":
      return {
        status: "refused",
        remarks: end.refusals.map((refusal) => refusalRemark(refusal, gateAgain(asked))),
      };
    case "dry-run":
    case "cancelled":
      return earlyEnding(end);
    case "halted":
      return haltedEnding(end.halt, result, asked);
    case "replaced":
      return ending("unfinished", "another run has taken over the gate, or someone has removed it", {
        purpose: "to see how things stand",
        command: ["leader", "describe", "-n", asked.namespace],
      });
  }
  const failure = upgrade.state === "failed" ? [remark(`the upgrade command ${upgrade.how}`)] : [];
  const unenforced = workloads.flatMap(({ workload, state: { unenforced } }) =>
    unenforced ? refusalRemark(noPolicy(workload, unenforced.objection), gateAgain(asked)) : [],
  );
  const stands = workloads.some(({ gate }) => gate) ? [standing(result, asked)] : [];
  if (unenforced.length > 0)
    return { status: stands.length > 0 ? "failed" : "refused", remarks: [...unenforced, ...stands] };
  if (end.how === "reserved")
    return { status: failure.length > 0 ? "failed" : "reserved", remarks: [...failure, ...stands] };

  const ends = workloads.flatMap((report) => report.end ?? []);
  const lifted = ends.filter((it) => it.how === "lifted");
  const broken = asked.sameLocks
    ? lifted.flatMap(({ outcomes }) => outcomes.filter(({ change }) => change === "new"))
    : [];
  const faults = [
    ...failure,
    ...broken.map(({ lock }) =>
      remark(`${nameOf(lock)} is new, against --same-locks: two versions may have led at once`),
    ),
  ];
  const reports = workloads.flatMap((report) => reportWords(report, asked, faults.length > 0));
  if (faults.length > 0) return { status: "failed", remarks: [joined([...faults, ...reports]), ...stands] };
  const remarks = [...reports, ...stands];
  const isOpenEnded = workloads.some(({ gate, end }) => gate && end?.how !== "partitioned");
  if (isOpenEnded || lifted.some(({ noSuccessor }) => noSuccessor === "certain"))
    return { status: "unfinished", remarks };
  if (stands.length > 0) return { status: "reserved", remarks };
  if (workloads.length === 0) return ending("unchanged", "there is no such workload yet, so it needed no gate");
  const status =
    asked.abort && lifted.length > 0 ? "aborted" : lifted.some((it) => it.isChanged) ? "migrated" : "unchanged";
  return { status, remarks };
}

/** Each remark of a failure is shown as an error, and how things stand is none. */
function joined(remarks: Remark[]): Remark {
  return remark(remarks.map(({ message }) => message).join("; "), ...remarks.flatMap(({ advice }) => advice));
}

function reportWords({ workload, end, state: { pods } }: Report, asked: GateOptions, hasFailed: boolean): Remark[] {
  const name = nameOf(workload);
  if (end?.how === "no-gate") return [remark(`${name} has no gate`)];
  if (end?.how === "partitioned") return [remark(`${name} is rolled out as far as its partition`)];
  if (end?.how === "stalled") return [remark(`the rollout of ${name} has stalled`)];
  if (end?.how !== "lifted") return [];
  if (!end.isChanged) return [remark(`${name} was not changed${asked.abort ? ", and its gate is removed" : ""}`)];
  const locks = end.outcomes.map((outcome) => remark(outcomeWords(outcome, workload.namespace)));
  if (!end.isRolledOut) return [remark(`the gate on ${name} is removed, and its rollout has not ended`), ...locks];
  const state = hasFailed ? `is at ${revisionWords(newestRevision(pods) ?? "")}` : "is rolled out";
  return [rolledOutWords(`${name} ${state}`, end, workload), ...locks];
}

function rolledOutWords(state: string, { noSuccessor }: Lifted, workload: Workload): Remark {
  const unelected = "if they hold no election, they have worked beside the old leader";
  switch (noSuccessor) {
    case "certain":
      return remark(`${state}, but none of its Pods leads: ${unelected}`, {
        purpose: "to find out why",
        command: describeCommand(workload),
      });
    case "hidden":
      return remark(`${state}, and we saw none of its Pods hold a lock, but may not list those of other namespaces`, {
        purpose: "for a role that sees them",
        command: ["leader", "manifests", "rbac", "read", "-A"],
      });
    default:
      return remark(noSuccessor ? `${state}, and we saw none of its Pods hold a lock` : state);
  }
}

function outcomeWords(
  { lock, change, isUntraced, previous, successor, leaderlessMs, wasLeaderless }: LockOutcome,
  namespace: string,
): string {
  const name = lock.namespace === namespace ? nameOf(lock) : `${nameOf(lock)} in ${lock.namespace}`;
  const before = previous && describeHolder(previous);
  const isSame = previous?.identity === successor?.identity && !leaderlessMs;
  const after = successor && describeHolder(successor);
  const how = isSame
    ? "still leads"
    : !before
      ? "leads"
      : before === after
        ? "leads again"
        : `leads in place of ${before}`;
  const leads = after && `${after} ${how}`;
  const notes = present([
    !!leaderlessMs && `no leader for ${gapWords({ leaderlessMs, wasLeaderless, proof: "termination" })}`,
    isUntraced && "its holders are not traced to a Pod",
  ]);
  const what = { kept: "was kept", new: "is new", "left-behind": "was left behind" }[change];
  const who = leads ?? (before ? `${before} led` : "nobody led");
  return `${name} ${what}: ${who}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}`;
}

/** The gates that stand, and how to go on from them. */
function standing({ workloads, upgrade, end }: GateResult, asked: GateOptions): Remark {
  const gates = workloads.flatMap(({ workload, gate }) => {
    if (!gate) return [];
    const but = gate.shared ? `, except under ${nameOf(gate.shared)}` : "";
    const admits =
      gate.stage === "closing" ? "is closed to new leaders" : `admits only ${revisionWords(gate.revision)}`;
    return `the gate on ${nameOf(workload)} ${gate.stage === "lifted" ? "is lifted, but not yet removed" : `is still there, and ${admits}${but}`}`;
  });
  const command = upgrade.state === "succeeded" ? undefined : asked.command;
  const again: Advice = { purpose: "to go on", command: gateAgain(asked)({ command, reserveOnly: false }) };
  if (gates.length === 0) return remark("no gate is left, as far as we know", again);
  const abort = gateAgain(asked)({ command: undefined, reserveOnly: false, sameLocks: false, abort: true });
  const isStuck = end.how === "finished";
  return remark(
    gates.join("; "),
    isStuck
      ? {
          purpose: "to roll back or forward, add -- and that command to",
          command: gateAgain(asked)({ command: undefined, abort: false }),
        }
      : again,
    { purpose: "to remove it, once only one revision has Pods", command: abort },
  );
}

function reportJson({ workload, end, gate }: Report) {
  const lifted = end?.how === "lifted" ? end : undefined;
  return {
    ...workload,
    changed: lifted?.isChanged ?? null,
    gate: gate ? { stage: gate.stage, revision: gate.revision } : null,
    locks: (lifted?.outcomes ?? []).map(({ lock, change, isUntraced, ...leaders }) => ({
      ...lockIdJson(lock),
      change,
      traced: !isUntraced,
      ...leaderChangeJson(leaders),
    })),
  };
}
