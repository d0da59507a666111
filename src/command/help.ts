import { type Command, Help, type HelpConfiguration } from "commander";

const MORE = 'Use "kubectl leader options" for the flags that every command takes, such as -n.';

export const HELP: HelpConfiguration = {
  formatHelp: (command, helper) =>
    command.parent ? Help.prototype.formatHelp.call(helper, command, helper) : overview(command, helper),
  subcommandTerm: (command) => command.name(),
  optionTerm: ({ flags }) => flags.replace(" [", "[="),
  argumentDescription: ({ description, defaultValue }) =>
    defaultValue ? `${description} (default ${defaultValue})` : description,
  optionDescription: ({ description, defaultValueDescription: fallback }) =>
    fallback ? `${description} (default ${fallback})` : description,
};

/** As kubectl's own help: the commands, and no flags. */
function overview(program: Command, helper: Help): string {
  const width = helper.longestSubcommandTermLength(program, helper);
  const groups = helper.groupItems([...program.commands], [...program.commands], (command) => command.helpGroup());
  const lines = [...groups].flatMap(([title, commands]) => [
    "",
    title,
    ...commands.map((command) =>
      helper.formatItem(command.name(), width, helper.subcommandDescription(command), helper),
    ),
  ]);
  return [helper.boxWrap(program.description(), helper.helpWidth ?? 80), ...lines, ""].join("\n");
}

/** The last lines of each command's help. */
export function footer({ command }: { command: Command }): string {
  const usage = [
    "Usage:",
    "  kubectl leader COMMAND [options]",
    "",
    'Use "kubectl leader COMMAND --help" for more about a command.',
  ];
  return ["", ...(command.parent ? [] : usage), MORE].join("\n");
}

/** What `kubectl leader options` prints. */
export function sharedOptions(program: Command): string {
  const helper = program.createHelp();
  helper.prepareContext({ helpWidth: process.stdout.isTTY ? process.stdout.columns : undefined });
  const width = helper.longestOptionTermLength(program, helper);
  const lines = program.options
    .filter(({ long }) => long !== "--version")
    .map((option) => helper.formatItem(helper.optionTerm(option), width, helper.optionDescription(option), helper));
  return ["Every command takes these flags. They mean what they mean to kubectl.", "", ...lines].join("\n");
}

/** From each purpose to the arguments that serve it. `%` stands for the plugin, where it is not the first word. */
export function examples(all: Record<string, string>): string {
  const line = (args: string) => (args.includes("%") ? args : `% ${args}`).replace("%", "kubectl leader");
  return ["\nExamples:", ...Object.entries(all).map(([purpose, args]) => `  # ${purpose}\n  ${line(args)}`)].join("\n");
}
