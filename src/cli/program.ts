import { Command, CommanderError } from "commander";
import { EXIT_OF } from "../command/exit-codes.ts";
import { examples, footer, HELP } from "../command/help.ts";
import { outcomeLines } from "../command/outcome.ts";
import { adviserFor, connectionOptions } from "../command/session.ts";
import { outcomeOf } from "../command/writing.ts";
import { checkCommand } from "../diagnose/check-command.ts";
import { describeCommand } from "../diagnose/describe-command.ts";
import { lsCommand } from "../list/ls-command.ts";
import { whoCommand } from "../list/who-command.ts";
import { manifestsCommand } from "../manifests/command.ts";
import { migrateCommand } from "../migrate/command.ts";
import { note, print } from "../output/streams.ts";
import { Failure } from "../output/words/outcome.ts";
import { pruneCommand } from "../prune/command.ts";
import { releaseCommand } from "../release/command.ts";
import { asCommanderReads } from "./command-line.ts";
import { complete } from "./complete.ts";
import { completionCommand } from "./completion.ts";
import { optionsCommand } from "./options.ts";
import { VERSION, versionCommand } from "./version.ts";

/** `wrapped` is what came after `--`. If `first` names a command, the others are not built, which takes a tenth of an `ls`. */
export function buildProgram(wrapped?: string[], first = ""): Command {
  const program = new Command("kubectl leader")
    .description(
      "Replicas of a controller elect their leader with a lock, usually a Lease. This plugin shows who holds each lock, frees one that is stuck, and upgrades a controller without two leaders.",
    )
    .version(`kubectl-leader ${VERSION}`, "--version", "print the plugin's version")
    .exitOverride()
    .configureOutput({
      writeOut: (text) => print(text.replace(/\n$/, "")),
      outputError: (text) =>
        note(
          ...withoutValues(text)
            .trimEnd()
            .split(/\n(?=\(Did you)/),
        ),
    })
    .configureHelp(HELP)
    .addHelpText(
      "after",
      examples({
        "Who leads what": "ls -A",
        "Why does this workload do nothing": "describe deploy/orders",
        "Free a stuck lock": "release lease/orders",
        "Upgrade without two leaders": "migrate deploy/orders -- helm upgrade orders ./chart",
      }),
    )
    .addHelpText("afterAll", footer)
    .hook("preAction", (_, command) => {
      if (wrapped && command.name() !== "migrate") throw new Failure("only migrate takes a command after --");
    });
  for (const option of connectionOptions()) program.addOption(option);
  const groups: Record<string, Record<string, () => Command>> = {
    "Commands that only look:": { ls: lsCommand, describe: describeCommand, who: whoCommand, check: checkCommand },
    "Commands that change the cluster:": {
      release: releaseCommand,
      migrate: () => migrateCommand(wrapped),
      prune: pruneCommand,
    },
    "Other Commands:": {
      manifests: manifestsCommand,
      completion: completionCommand,
      options: () => optionsCommand(program),
      version: versionCommand,
    },
  };
  const all = Object.entries(groups).flatMap(([title, group]) =>
    Object.entries(group).map(([name, build]) => ({ title, name, build })),
  );
  const named = all.filter(({ name }) => name === first);
  for (const { title, build } of named.length > 0 ? named : all)
    program.addCommand(inherit(build().helpGroup(title), program));
  return program;
}

function inherit(command: Command, parent: Command): Command {
  command.copyInheritedSettings(parent);
  for (const child of command.commands) inherit(child, command);
  return command;
}

/** The value of a misspelt flag may be a credential. */
function withoutValues(message: string): string {
  return message.replace(/^(error: unknown option '(?:--[^=]*(?==)|-[^-])).*'/s, "$1'");
}

/** Runs one command line, and leaves its result in `process.exitCode`. */
export async function runProgram(args: string[]): Promise<void> {
  const dashes = args.indexOf("--");
  const program = buildProgram(dashes < 0 ? undefined : args.slice(dashes + 1), args[0]);
  try {
    if (args[0] === "__complete")
      return await complete(
        program,
        args.slice(1).map((word) => word.trim()),
      );
    const own = dashes < 0 ? args : args.slice(0, dashes);
    await program.parseAsync(args.length === 0 ? ["--help"] : asCommanderReads(own, program), { from: "user" });
  } catch (error) {
    const outcome = outcomeOf(error);
    if (!(error instanceof CommanderError)) note(...outcomeLines(outcome, adviserFor(program), "error: "));
    process.exitCode = error instanceof CommanderError ? error.exitCode : EXIT_OF[outcome.status];
  }
}
