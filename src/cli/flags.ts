/** Makes commander read flags as kubectl does. */

import { type Command, Option } from "commander";
import { Failure } from "../plan/outcome.ts";
import { oneOf, parseBoolean, parseDurationMs } from "./values.ts";

/** An option whose value is checked before any request. `fallback` is its default, as a user would type it. */
export function flag<Value>(
  flags: string,
  description: string,
  parse: (text: string, earlier: Value | undefined) => Value,
  fallback?: string,
): Option {
  const option = new Option(flags, description);
  option.argParser((text, earlier: Value | undefined) => naming(option, () => parse(text, earlier)));
  return fallback === undefined ? option : option.default(parse(fallback, undefined), fallback);
}

export function jsonFlag(): Option {
  return flag("-o, --output <format>", "json, for the result as JSON", oneOf(["json"]));
}

/** kubectl takes 0 for "no limit", and every wait of ours has one. */
export function timeLimit(flags: string, description: string, fallback: string): Option {
  const parse = (text: string) => {
    const ms = parseDurationMs(text);
    if (ms === 0) throw new Failure("it must be longer than 0");
    return ms;
  };
  return flag(flags, description, parse, fallback);
}

function naming<Value>({ long }: Option, parse: () => Value): Value {
  try {
    return parse();
  } catch (error) {
    throw error instanceof Failure ? new Failure(`${long}: ${error.message}`) : error;
  }
}

/** Rewrites `-n=shop`, `--force=true`, `--all_namespaces` and a bare `--dry-run`, which must not take the next word. */
export function asCommanderReads(args: string[], program: Command): string[] {
  const options = [...program.options];
  let words: string[] = [];
  let command = program;
  let isValue = false;
  for (const arg of args) {
    const [, name = "", value] = /^(--?[^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
    if (isValue) {
      // An empty shell variable before it would make a secret the value of a flag that messages repeat.
      if (value && ["--token", "--password"].includes(name)) throw new Failure(`${words.at(-1)} needs a value`);
      words.push(`${words.pop()}=${arg}`);
      isValue = false;
      continue;
    }
    const option = options.find(({ short, long }) => short === name || long === name.replaceAll("_", "-"));
    const child = command.commands.find((known) => [known.name(), ...known.aliases()].includes(arg));
    options.push(...(child?.options ?? []));
    command = child ?? command;
    isValue = option?.required === true && value === undefined;

    if (!option?.long) words.push(arg);
    else if (option.optional) words.push(`${option.long}=${value ?? option.presetArg}`);
    else if (option.required) words.push(value === undefined ? option.long : `${option.long}=${value}`);
    else if (value === undefined || naming(option, () => parseBoolean(value))) words.push(option.long);
    else words = words.filter((word) => word !== option.long);
  }
  return words;
}
