import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { examples } from "../command/help.ts";
import { print } from "../output/streams.ts";

export const VERSION = `v${manifest.version}`;

export function versionCommand(): Command {
  return new Command("version")
    .description("print the plugin's version")
    .addHelpText("after", examples({ "Which release is installed": "version" }))
    .action(() => print(`kubectl-leader ${VERSION}`));
}
