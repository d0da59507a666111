import { Command } from "commander";
import { sharedOptions } from "../command/help.ts";
import { print } from "../output/streams.ts";

export function optionsCommand(program: Command): Command {
  return new Command("options")
    .description("list the flags that choose the cluster, user and namespace")
    .action(() => print(sharedOptions(program)));
}
