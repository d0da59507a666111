import { Command } from "commander";
import { Failure } from "../../plan/outcome.ts";
import { counted } from "../../plan/words.ts";
import { problemJson, problemLines } from "../../render/problems.ts";
import { print, printLines } from "../../render/streams.ts";
import { asJson } from "../../render/text.ts";
import { check } from "../../run/diagnose/check.ts";
import { clock } from "../clock.ts";
import { EXIT } from "../exit-codes.ts";
import { jsonFlag } from "../flags.ts";
import { examples } from "../help.ts";
import { adviserFor, openSession } from "../session.ts";
import { warnUnseen } from "../unseen.ts";
import { parseWorkload } from "../values.ts";

interface Flags {
  allNamespaces?: boolean;
  output?: "json";
}

export function checkCommand(): Command {
  return new Command("check")
    .description("report every problem, and exit 5 if there is one; for CI and cron")
    .argument("[workload]", "deploy/NAME, sts/NAME or ds/NAME; by default every lock of the namespace")
    .option("-A, --all-namespaces", "in every namespace")
    .addOption(jsonFlag())
    .addHelpText(
      "after",
      examples({
        "Check the whole cluster": "check -A",
        "Fail a pipeline unless this workload leads": "check deploy/orders -o json",
      }),
    )
    .action(async (text: string | undefined, { allNamespaces, output }: Flags, command: Command) => {
      const workload = text === undefined ? undefined : parseWorkload(text);
      if (workload && allNamespaces) throw new Failure("a workload is in one namespace: use -n instead of -A");
      const { cluster, namespace } = await openSession(command);
      const { problems, lockCount, unseen } = await check(
        { cluster, clock },
        allNamespaces ? {} : { ...workload, namespace },
      );

      const adviser = adviserFor(command);
      const exitCode = problems.length > 0 ? EXIT.problems : EXIT.done;
      const findings = problems.map((problem) => problemJson(problem, adviser));
      const count = problems.length > 0 ? counted(problems.length, "problem") : "No problems";
      const where = workload ? `${workload.kind}/${workload.name}` : counted(lockCount, "lock");
      const summary = `${count} found in ${where}${unseen.length > 0 ? ", as far as we could see" : ""}.`;
      warnUnseen(cluster, unseen);
      if (output) print(asJson({ kind: "CheckResult", exitCode, locks: lockCount, findings, unseen }));
      else printLines([...problems.flatMap((problem) => [...problemLines(problem, adviser), ""]), summary]);
      process.exitCode = exitCode;
    });
}
