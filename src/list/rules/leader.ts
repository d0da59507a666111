/** The one Pod that leads, or why there is no such answer. */

import { uniqueBy } from "../../lock/groups.ts";
import { describeHolder, podOf } from "../../lock/holder.ts";
import { nameOf, type Subject } from "../../lock/object.ts";
import type { Pod } from "../../lock/pod.ts";
import { isLed, type LockReport } from "../../lock/report.ts";
import { describeCommand } from "../../output/words/commands.ts";
import { present } from "../../output/words/grammar.ts";
import { Failure } from "../../output/words/outcome.ts";

export function leaderAmong(subject: Subject, reports: LockReport[]): Pod {
  const fail = (why: string) => new Failure(why, { purpose: "for the evidence", command: describeCommand(subject) });
  const led = reports.filter(isLed);
  const pods = led.flatMap(({ holder }) => podOf(holder) ?? []);
  const [pod] = pods;
  const [report] = led.length > 0 ? led : reports;
  if (!report) throw fail(`no Pod of ${nameOf(subject)} holds a lock that we can see`);
  if (led.length === 0)
    throw fail(`nobody leads under ${nameOf(report.lock)}, which is ${report.state}: ${report.reason}`);
  if (!pod) {
    const where = report.holder?.node ? ` on node ${report.holder.node}` : "";
    throw fail(
      `${nameOf(report.lock)} is held by ${report.holder?.identity}${where}, which is no Pod that we can identify`,
    );
  }
  if (pods.every(({ uid }) => uid === pod.uid)) return pod;
  const each = uniqueBy(led, ({ holder }) => (holder ? describeHolder(holder) : "")).map(
    ({ lock, holder }) =>
      `${present([nameOf(lock), lock.parts[0].record.role]).join(" for ")} by ${holder && describeHolder(holder)}`,
  );
  throw new Failure(`the locks of ${nameOf(subject)} are held by different Pods, so name one: ${each.join(", ")}`);
}
