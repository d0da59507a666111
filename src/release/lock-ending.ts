/** How the release of one lock ended, in words. */

import { describeHolder } from "../lock/holder.ts";
import { nameOf } from "../lock/object.ts";
import { formatSpan, SECOND_MS } from "../lock/time.ts";
import { describeCommand, POLICY_ADVICE, podCommand } from "../output/words/commands.ts";
import { leadersWords, successionWords } from "../output/words/names.ts";
import { type Ending, ending, type Remark, remark } from "../output/words/outcome.ts";
import type { Again } from "../runtime/steps/again.ts";
import { earlyEnding, haltEnding } from "../runtime/steps/ends.ts";
import { refusalRemark } from "../runtime/steps/refusals.ts";
import type { LockRelease } from "./result.ts";
import type { ReleaseOptions } from "./steps/options.ts";

export function lockEnding(each: LockRelease, again: Again<ReleaseOptions>): Ending {
  const { end, history, succession, isChanged } = each;
  const name = nameOf(history.lock);
  const describe = (purpose: string) => ({ purpose, command: describeCommand(history.lock) });
  switch (end.how) {
    case "free":
      return ending("unchanged", `${name} is free already`);
    case "in-place":
      return ending(
        "unchanged",
        `${name} is held by ${succession.successor ? describeHolder(succession.successor) : "that Pod"} already`,
      );
    case "left":
      return ending("unchanged", `${name} is unchanged`);
    case "replaced":
      return ending("failed", `another run has taken over the release of ${name}`, describe("to see how it goes on"));
    case "cancelled":
    case "dry-run":
      return earlyEnding(end, `${name} is unchanged`);
    case "refused":
      if (end.refusal.why === "rights") return ending("failed", end.refusal.message);
      // A refusal promises that nothing was written.
      return { status: isChanged ? "unfinished" : "refused", remarks: [refusalRemark(end.refusal, again)] };
    case "halted":
      return haltEnding(end.halt, standing(each, again));
    case "done": {
      const status = end.isOurDoing ? "released" : "unchanged";
      const what = `${name} ${end.isOurDoing ? "released" : "needed no release"}`;
      if (succession.successor)
        return misplaced(each, again) ?? ending(status, `${what}: ${successionWords(succession)}`);
      if (end.waitedMs === undefined) return ending(status, what);
      const nobody = `${what}, but nobody is competing for it: no successor in ${formatSpan(end.waitedMs)}`;
      const advice = each.unled ?? (each.placing && [describe("to see why")]);
      return advice ? ending("unfinished", nobody, ...advice) : ending(status, nobody);
    }
  }
}

function misplaced(
  { history: { lock }, succession, placing }: LockRelease,
  again: Again<ReleaseOptions>,
): Ending | undefined {
  if (!placing || placing.placement === "placed" || placing.wish.for === "another-pod") return undefined;
  const { wish, placement, hadPolicy } = placing;
  const [name, now] = [nameOf(lock), successionWords(succession)];
  const describe = { purpose: "to see who leads, and who could", command: describeCommand(lock) };
  if (placement === "unknown") {
    const question = wish.for === "pod" ? `is pod ${wish.pod.name}` : `has left node ${wish.node}`;
    return ending("unfinished", `we cannot tell whether the leader of ${name} ${question}: ${now}`, describe);
  }
  if (wish.for === "pod") {
    const log = { purpose: "to see whether it competes", command: podCommand("logs", wish.pod) };
    return ending("failed", `pod ${wish.pod.name} did not take ${name} in time: ${now}`, log);
  }
  const retry = { purpose: "to try again", command: again() };
  const advice = hadPolicy || !lock.timed ? [describe, retry] : [POLICY_ADVICE, retry];
  return ending("failed", `${name} is held on node ${wish.node} again: ${now}`, ...advice);
}

/** Its holder is evicted or fenced out, so all that is left is to prove it stopped and open the lock. */
export function isBegun({ isEvicted, history }: LockRelease): boolean {
  return history.fencedByUs || isEvicted;
}

/** How things stand after a run that was cut short. */
export function standing(each: LockRelease, again: Again<ReleaseOptions>): Remark {
  const { history, unproved } = each;
  const { lock, opening, fencedByUs } = history;
  const name = nameOf(lock);
  if (opening) return remark(`${name} is open, and we have not seen a successor yet`);
  // By the time that it is pasted there may be a successor, whom these flags would depose.
  const goOn = { purpose: "to go on", command: again(isBegun(each) ? { evict: false, force: false } : {}) };
  const doubt = unproved.length > 0 ? `, and we have no proof yet that ${leadersWords(unproved)} stopped` : "";
  if (!fencedByUs) return remark(`${name} is not released${doubt}`, goOn);
  const after = lock.timed
    ? `Left alone, the fence runs out in ${formatSpan((lock.parts[0].record.durationS ?? 0) * SECOND_MS)}`
    : "It stays closed until you go on";
  return remark(`${name} is fenced${doubt}. ${after}`, goOn);
}
