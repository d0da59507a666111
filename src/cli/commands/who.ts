import { Command } from "commander";
import { leaderAmong } from "../../plan/diagnose/leader.ts";
import { note, printLines } from "../../render/streams.ts";
import type { Cluster } from "../../run/cluster.ts";
import { findLock } from "../../run/find.ts";
import { reportOn } from "../../run/list.ts";
import { findWorkload } from "../../run/workloads.ts";
import { examples } from "../help.ts";
import { openSession } from "../session.ts";
import { warnUnseen } from "../unseen.ts";
import { parseLockOrWorkload } from "../values.ts";
import { LOCK_OR_WORKLOAD } from "./describe.ts";

export function whoCommand(): Command {
  return new Command("who")
    .description("print the leader as pod/NAME, for logs, exec and port-forward")
    .argument("<lock|workload>", LOCK_OR_WORKLOAD)
    .addHelpText(
      "after",
      examples({
        "Follow the leader's log": "kubectl logs -f $(% who deploy/orders)",
        "Who holds this lock": "who lease/orders",
      }),
    )
    .action(async (text: string, _: unknown, command: Command) => {
      const given = parseLockOrWorkload(text);
      const { cluster, namespace } = await openSession(command);
      const { subject, inventory } = await find(cluster, given, namespace);
      warnUnseen(cluster, inventory.unseen);
      const pod = leaderAmong(subject, inventory.reports);
      const doubt = inventory.reports.find(({ state }) => state === "Unknown");
      if (doubt) note(`warning: ${doubt.reason}`);
      if (pod.namespace !== namespace) note(`note: that Pod is in another namespace: add -n ${pod.namespace}`);
      printLines([`pod/${pod.name}`]);
    });
}

async function find(cluster: Cluster, given: ReturnType<typeof parseLockOrWorkload>, namespace: string) {
  if ("workload" in given) {
    const subject = { ...given.workload, namespace };
    return { subject, inventory: (await findWorkload(cluster, subject)).inventory };
  }
  const lock = await findLock(cluster, { ...given.lock, namespace });
  return { subject: lock, inventory: await reportOn(cluster, [lock], cluster.serverNowMs()) };
}
