import { Command } from "commander";
import { descriptionJson, descriptionLines } from "../../render/description.ts";
import { print, printLines } from "../../render/streams.ts";
import { asJson } from "../../render/text.ts";
import { describeLock, describeWorkload } from "../../run/diagnose/describe.ts";
import { findLock } from "../../run/find.ts";
import { jsonFlag } from "../flags.ts";
import { examples } from "../help.ts";
import { adviserFor, openSession } from "../session.ts";
import { warnUnseen } from "../unseen.ts";
import { parseLockOrWorkload } from "../values.ts";

export const LOCK_OR_WORKLOAD = "a lock as NAME or KIND/NAME, or deploy/NAME, sts/NAME or ds/NAME";

export function describeCommand(): Command {
  return new Command("describe")
    .description("show the evidence, the verdict and the next command")
    .argument("<lock|workload>", LOCK_OR_WORKLOAD)
    .addOption(jsonFlag())
    .addHelpText(
      "after",
      examples({
        "What is wrong with this lock": "describe lease/orders -n shop",
        "Which locks does this workload hold, or why none": "describe deploy/orders",
      }),
    )
    .action(async (text: string, { output }: { output?: "json" }, command: Command) => {
      const given = parseLockOrWorkload(text);
      const { cluster, namespace } = await openSession(command);
      const description = await ("workload" in given
        ? describeWorkload(cluster, { ...given.workload, namespace })
        : describeLock(cluster, await findLock(cluster, { ...given.lock, namespace })));
      warnUnseen(cluster, description.unseen);
      if (output) print(asJson(descriptionJson(description, adviserFor(command))));
      else printLines(descriptionLines(description, adviserFor(command)));
    });
}
