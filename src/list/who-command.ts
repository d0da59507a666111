import { Command } from "commander";
import { examples } from "../command/help.ts";
import { openSession } from "../command/session.ts";
import { warnUnseen } from "../command/unseen.ts";
import { LOCK_OR_WORKLOAD, parseSubjects } from "../command/values.ts";
import { reportOnSubjects } from "../holders/subjects.ts";
import { podOf } from "../lock/holder.ts";
import { nameOf } from "../lock/object.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { clueOf, isProbable } from "../output/locks.ts";
import { note, printLines } from "../output/streams.ts";
import { unplacedWords } from "../output/summary.ts";
import { leaderAmong } from "./rules/leader.ts";

export function whoCommand(): Command {
  return new Command("who")
    .description("print the leader as pod/NAME, for kubectl logs or exec")
    .argument("<lock|workload>", LOCK_OR_WORKLOAD)
    .addHelpText(
      "after",
      examples({
        "Follow the leader's log": "kubectl logs -f $(% who deploy/orders)",
        "Who holds this lock": "who lease/orders",
      }),
    )
    .action(async (text: string, _: unknown, command: Command) => {
      const given = parseSubjects([text]);
      const { cluster, namespace } = await openSession(command);
      const subjects = given(namespace);
      const { reports, unplaced, unseen } = await reportOnSubjects(cluster, subjects);
      const subject = subjects.workloads[0] ?? (reports[0] as LockReport).lock;
      warnUnseen(cluster, unseen);
      if (unplaced.length > 0) note(`note: ${unplacedWords(unplaced, `it is a Pod of ${nameOf(subject)}`)}`);
      const pod = leaderAmong(subject, reports);
      const doubt = reports.find(({ state }) => state === "Unknown");
      if (doubt) note(`warning: ${doubt.reason}`);
      const holders = reports.filter(isLed).flatMap(({ holder }) => (podOf(holder) && holder) || []);
      if (holders.every(isProbable)) {
        note(`note: that Pod is only probable: ${clueOf(holders[0])}`);
      }
      if (pod.namespace !== namespace) note(`note: that Pod is in another namespace: add -n ${pod.namespace}`);
      printLines([`pod/${pod.name}`]);
    });
}
