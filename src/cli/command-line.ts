/** Reads a command line as kubectl does, before commander sees it. */

import type { Command, Option } from "commander";
import { naming } from "../command/flags.ts";
import { parseBoolean } from "../command/values.ts";
import { Failure } from "../output/words/outcome.ts";

/** How far some words have led into the tree of commands. */
export class Position {
  command: Command;
  /** Those of `command`, and of the commands above it. */
  readonly options: Option[];
  /** The option whose value the next word is. */
  awaited: Option | undefined;

  constructor(program: Command) {
    this.command = program;
    this.options = [...program.options];
  }

  /** The option that `word` spells, and the value after its `=`. */
  flagIn(word: string): { option?: Option; name: string; value?: string } {
    const [, name = "", value] = /^(--?[^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    const dashed = name.replaceAll("_", "-");
    const option = this.options.find(({ short, long }) => short === name || long === dashed);
    return { option, name, value };
  }

  pass(word: string): void {
    const { option, value } = this.flagIn(word);
    const isNamed = (known: Command) => [known.name(), ...known.aliases()].includes(word);
    const child = this.awaited ? undefined : this.command.commands.find(isNamed);
    this.awaited = !this.awaited && option?.required && value === undefined ? option : undefined;
    this.options.push(...(child?.options ?? []));
    this.command = child ?? this.command;
  }
}

/** Rewrites `-n=shop`, `--force=true`, `--all_namespaces` and a bare `--dry-run`, which must not take the next word. */
export function asCommanderReads(args: string[], program: Command): string[] {
  const position = new Position(program);
  let words: string[] = [];
  for (const arg of args) {
    const { option, name, value } = position.flagIn(arg);
    if (position.awaited) {
      // An empty shell variable before it would make a secret the value of a flag that messages repeat.
      if (value && ["--token", "--password"].includes(name)) throw new Failure(`${words.at(-1)} needs a value`);
      words.push(`${words.pop()}=${arg}`);
    } else if (!option?.long) words.push(arg);
    else if (option.optional) words.push(`${option.long}=${value ?? option.presetArg}`);
    else if (option.required) words.push(value === undefined ? option.long : `${option.long}=${value}`);
    else if (value === undefined || naming(option, () => parseBoolean(value))) words.push(option.long);
    else words = words.filter((word) => word !== option.long);
    position.pass(arg);
  }
  return words;
}
