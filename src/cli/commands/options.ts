import { Command } from "commander";
import { print } from "../../render/streams.ts";
import { sharedOptions } from "../help.ts";

export function optionsCommand(program: Command): Command {
  return new Command("options")
    .description("list the flags that choose the cluster, user and namespace")
    .action(() => print(sharedOptions(program)));
}
