/** How a release ended, in words. */

import { nameOf } from "../../lock/object.ts";
import { formatSpan, SECOND_MS } from "../../lock/time.ts";
import { describeCommand } from "../../plan/commands.ts";
import { type Ending, ending, type Finding, finding, type Outcome } from "../../plan/outcome.ts";
import type { ReleaseResult } from "../../plan/results.ts";
import { type Again, type ReleaseAsked, releaseAgain, withTimeToFinish } from "./again.ts";
import { leadersWords, successionWords } from "./names.ts";
import { haltEnding, stepWords } from "./progress.ts";
import { refusalWords } from "./refusals.ts";

export function releaseOutcome(result: ReleaseResult, asked: ReleaseAsked): Outcome {
  const { end, history, succession } = result;
  const plan = end.how === "dry-run" ? end.plan.map(stepWords) : undefined;
  const again = releaseAgain(history.lock, end.how === "halted" ? withTimeToFinish(asked, end.halt) : asked);
  return { ...endingOf(result, again), successions: [succession], standing: [history.lock], plan };
}

function endingOf(result: ReleaseResult, again: Again): Ending {
  const { end, history, succession, written } = result;
  const name = nameOf(history.lock);
  switch (end.how) {
    case "free":
      return ending("unchanged", `${name} is free already`);
    case "replaced":
      return ending("failed", `another run has taken over the release of ${name}`, {
        purpose: "to see how it goes on",
        command: describeCommand(history.lock),
      });
    case "cancelled":
      return ending("failed", `cancelled: ${name} is unchanged`);
    case "dry-run":
      return end.objection ? ending("refused", end.objection) : ending("dry-run", `dry run: ${name} is unchanged`);
    case "refused":
      // A refusal promises that nothing was written.
      return { status: written.length > 0 ? "unfinished" : "refused", findings: [refusalWords(end.refusal, again)] };
    case "halted":
      return haltEnding(end.halt, standing(result, again));
    case "done": {
      const status = end.isOurDoing ? "released" : "unchanged";
      const what = `${name} ${end.isOurDoing ? "released" : "needed no release"}`;
      if (succession.successor) return ending(status, `${what}: ${successionWords(succession)}`);
      if (end.waitedMs === undefined) return ending(status, what);
      return ending(status, `${what}, but nobody is competing for it: no successor in ${formatSpan(end.waitedMs)}`);
    }
  }
}

function standing({ history: { lock, opening, fencedByUs }, unproved }: ReleaseResult, again: Again): Finding {
  const name = nameOf(lock);
  if (opening) return finding(`${name} is open, and we have not seen a successor yet`);
  const goOn = { purpose: "to go on", command: again() };
  const doubt = unproved.length > 0 ? `, and we have no proof yet that ${leadersWords(unproved)} stopped` : "";
  if (!fencedByUs) return finding(`${name} is not released${doubt}`, goOn);
  const after = lock.timed
    ? `Left alone, the fence runs out in ${formatSpan((lock.parts[0].record.durationS ?? 0) * SECOND_MS)}`
    : "It stays closed until you go on";
  return finding(`${name} is fenced${doubt}. ${after}`, goOn);
}
