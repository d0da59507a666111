import type { HelpConfiguration } from "commander";

export const HELP: HelpConfiguration = {
  showGlobalOptions: true,
  subcommandTerm: (command) => command.name(),
  optionTerm: ({ flags }) => flags.replace(" [", "[="),
  optionDescription: ({ description, defaultValueDescription: fallback }) =>
    fallback ? `${description} (default ${fallback})` : description,
};

/** From each purpose to the arguments that serve it. `%` stands for the plugin, where it is not the first word. */
export function examples(all: Record<string, string>): string {
  const line = (args: string) => (args.includes("%") ? args : `% ${args}`).replace("%", "kubectl leader");
  return ["\nExamples:", ...Object.entries(all).map(([purpose, args]) => `  # ${purpose}\n  ${line(args)}`)].join("\n");
}
