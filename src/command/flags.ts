import { type Command, Option } from "commander";
import { Failure } from "../output/words/outcome.ts";
import { oneOf, parseDurationMs } from "./values.ts";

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

/** Puts the flag's name before the complaint about its value. */
export function naming<Value>({ long }: Option, parse: () => Value): Value {
  try {
    return parse();
  } catch (error) {
    throw error instanceof Failure ? new Failure(`${long}: ${error.message}`) : error;
  }
}

export function workloadSelectorFlag(description: string): Option {
  return flag("--workload-selector <selector>", description, (text) => {
    if (text.trim() === "") throw new Failure("it is empty, and would match every workload");
    return text;
  });
}

type ScopeFlags = { allNamespaces?: boolean; selector?: string; workloadSelector?: string };

/** A name goes with neither `-A` nor a selector. */
export function checkScope(command: Command): void {
  const { allNamespaces, selector, workloadSelector } = command.opts<ScopeFlags>();
  if (command.args.length === 0) return;
  if (allNamespaces) throw new Failure("a name is in one namespace: use -n instead of -A");
  if (selector || workloadSelector) throw new Failure("give either names or a selector");
}
