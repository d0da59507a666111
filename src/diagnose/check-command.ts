import { Command } from "commander";
import { scopeName } from "../command/adviser.ts";
import { clock } from "../command/clock.ts";
import { EXIT } from "../command/exit-codes.ts";
import { checkScope, flag, workloadSelectorFlag } from "../command/flags.ts";
import { examples } from "../command/help.ts";
import { adviserFor, openSession } from "../command/session.ts";
import { warnUnseen } from "../command/unseen.ts";
import { oneOf, parseWorkload } from "../command/values.ts";
import { print, printLines } from "../output/streams.ts";
import { asJson } from "../output/text.ts";
import { counted } from "../output/words/grammar.ts";
import { check } from "./check.ts";
import { problemBlocks, problemJson } from "./problem-text.ts";
import { metricsText } from "./prometheus.ts";
import type { Problem } from "./rules/problem.ts";

export const CHECK_FORMATS = ["json", "prometheus"] as const;

interface Flags {
  allNamespaces?: boolean;
  workloadSelector?: string;
  strict?: boolean;
  quote?: boolean;
  output?: (typeof CHECK_FORMATS)[number];
}

export function checkCommand(): Command {
  return new Command("check")
    .description("report every problem, and exit 5 if there is one")
    .argument("[workload]", "deploy/NAME, sts/NAME or ds/NAME; by default the namespace, with its locks elsewhere")
    .option("-A, --all-namespaces", "in every namespace")
    .addOption(workloadSelectorFlag("only the workloads with these labels"))
    .option("--strict", "fail if your rights hide anything, even what could not change the verdict")
    .option("--quote", "also print each elector's own last error, which may hold more than an alert should")
    .addOption(flag("-o, --output <format>", CHECK_FORMATS.join(", "), oneOf(CHECK_FORMATS)))
    .addHelpText(
      "after",
      examples({
        "Check the whole cluster": "check -A",
        "Fail a pipeline unless this workload leads": "check deploy/orders -o json",
      }),
    )
    .action(async (text: string | undefined, flags: Flags, command: Command) => {
      const { allNamespaces, workloadSelector: selector, strict, quote, output } = flags;
      const workload = text === undefined ? undefined : parseWorkload(text);
      checkScope(command);
      const { cluster, namespace } = await openSession(command);
      const scope = allNamespaces ? {} : { namespace, workload: workload && { ...workload, namespace } };
      const found = await check(
        { cluster, clock },
        { ...scope, selector, isStrict: strict, wantsReadiness: output === "prometheus" },
      );
      const { reports, unseen } = found;

      const shown = (some: Problem[]) => some.map((it) => (quote ? it : { ...it, quote: undefined }));
      const [problems, remarks] = [shown(found.problems), shown(found.remarks)];
      const adviser = adviserFor(command);
      const exitCode = problems.length > 0 ? EXIT.problems : EXIT.done;
      const json = (some: Problem[]) => some.map((problem) => problemJson(problem, adviser));
      const count =
        problems.length > 0
          ? counted(problems.length, "problem")
          : remarks.length > 0
            ? counted(remarks.length, "late holder")
            : "No problems";
      const where = workload
        ? `${workload.kind}/${workload.name}`
        : reports.length > 0
          ? counted(reports.length, "lock")
          : `${scopeName(allNamespaces ? undefined : namespace)}, which has no lock`;
      const summary = `${count} found in ${where}${unseen.length > 0 ? ", as far as we could see" : ""}.`;
      warnUnseen(cluster, unseen);
      if (output === "prometheus") print(metricsText(found));
      else if (output)
        print(
          asJson({
            kind: "CheckResult",
            exitCode,
            locks: reports.length,
            findings: json(problems),
            remarks: json(remarks),
            unseen,
          }),
        );
      else
        printLines([...problemBlocks([...problems, ...remarks], adviser).flatMap((block) => [...block, ""]), summary]);
      process.exitCode = exitCode;
    });
}
