import { Help, type HelpConfiguration } from "commander";

/** The heading of the options that would crowd the help of every subcommand. */
export const ROOT_HELP_ONLY = "Connection options, as in kubectl:";

export const HELP: HelpConfiguration = {
  showGlobalOptions: true,
  visibleGlobalOptions(this: Help, command) {
    const all = Help.prototype.visibleGlobalOptions.call(this, command);
    return all.filter((option) => option.helpGroupHeading !== ROOT_HELP_ONLY);
  },
  styleTitle: (title) => title.replace("Global Options", "$& (more in kubectl leader --help)"),
  subcommandTerm: (command) => command.name(),
  optionTerm: ({ flags }) => flags.replace(" [", "[="),
  argumentDescription: ({ description, defaultValue }) =>
    defaultValue ? `${description} (default ${defaultValue})` : description,
  optionDescription: ({ description, defaultValueDescription: fallback }) =>
    fallback ? `${description} (default ${fallback})` : description,
};

/** From each purpose to the arguments that serve it. `%` stands for the plugin, where it is not the first word. */
export function examples(all: Record<string, string>): string {
  const line = (args: string) => (args.includes("%") ? args : `% ${args}`).replace("%", "kubectl leader");
  return ["\nExamples:", ...Object.entries(all).map(([purpose, args]) => `  # ${purpose}\n  ${line(args)}`)].join("\n");
}
