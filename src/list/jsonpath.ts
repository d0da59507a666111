/** kubectl's JSONPath templates, such as `{range .items[*]}{.name}{"\n"}{end}`. A library evaluates each path. */

import { asJson, printable } from "../output/text.ts";
import { Failure } from "../output/words/outcome.ts";

export const MAX_TEMPLATE_LENGTH = 4096;
const PIECE = /\{((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^{}"'])*)\}|[^{]+/gy;
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r" };

type Piece = { text: string } | { path: string } | { range: string; body: Piece[] };
export type Template = Piece[];
export type Evaluate = (path: string, value: unknown) => unknown[];

export function parseTemplate(text: string): Template {
  if (text.length > MAX_TEMPLATE_LENGTH)
    throw new Failure(`the template is longer than ${MAX_TEMPLATE_LENGTH} characters`);
  const matches = [...text.matchAll(PIECE)];
  if (text === "") throw new Failure("it needs a template, such as jsonpath='{.items[*].name}'");
  if (matches.map(([whole]) => whole).join("") !== text)
    throw new Failure("the template has a { or a quote that is not closed");
  const top: Template = [];
  const open = [top];
  for (const [whole, inner] of matches) {
    const [action, pieces] = [inner?.trim(), open.at(-1) ?? top];
    if (action === undefined) pieces.push({ text: whole });
    else if (/^["']/.test(action))
      pieces.push({ text: action.slice(1, -1).replace(/\\(.)/g, (_, it) => ESCAPES[it] ?? it) });
    else if (action === "end") open.pop();
    else if (!action.startsWith("range ")) pieces.push({ path: checked(action) });
    else {
      const body: Piece[] = [];
      pieces.push({ range: checked(action.slice("range ".length).trim()), body });
      open.push(body);
    }
    if (open.length === 0) throw new Failure("the template has an {end} with no {range}");
  }
  if (open.length > 1) throw new Failure("the template has a {range} with no {end}");
  return top;
}

/** As `--sort-by` takes it: with or without braces and the first dot. Our items have no `metadata` or `spec` to step into. */
export function parsePath(text: string): string {
  const path = text.slice(0, MAX_TEMPLATE_LENGTH).replace(/^\{(.*)\}$/s, "$1");
  return checked(path.replace(/^(?=\w)/, ".").replace(/^\.(?:metadata|spec)(?=\.)/, ""));
}

function checked(path: string): string {
  const count = (mark: string) => path.split(mark).length;
  if (/^[.$@[]/.test(path) && count("[") === count("]") && count("(") === count(")")) return path;
  throw new Failure(`"${path.slice(0, 80)}" is no JSONPath, which looks like .items[*].name`);
}

/** The library is slow to load, and most runs do not need it. */
export async function evaluator(): Promise<Evaluate> {
  const { JSONPath } = await import("jsonpath-plus");
  return (path, json) => {
    // kubectl's `[-1]` is the last item.
    const rest = path.replace(/^[$@]/, "").replaceAll("[-1]", "[-1:]");
    if (rest === "" || rest === ".") return [json];
    return JSONPath({ path: `$${rest}`, json: json as object, eval: "safe", ignoreEvalErrors: true }) ?? [];
  };
}

/** Text from the cluster is escaped. The template's own is the user's. */
export function applyTemplate(template: Template, value: unknown, evaluate: Evaluate): string {
  const show = (found: unknown) =>
    typeof found === "string" ? printable(found) : found === null ? "" : asJson(found, 0);
  const apply = (piece: Piece): string => {
    if ("text" in piece) return piece.text;
    if ("path" in piece) return evaluate(piece.path, value).map(show).join(" ");
    return evaluate(piece.range, value)
      .map((item) => applyTemplate(piece.body, item, evaluate))
      .join("");
  };
  return template.map(apply).join("");
}

/** Items that lack the field come first, as in kubectl. */
export function sortedBy<Item>(
  items: Item[],
  path: string,
  jsonOf: (item: Item) => unknown,
  evaluate: Evaluate,
): Item[] {
  const keyed = items.map((item) => ({ item, key: evaluate(path, jsonOf(item))[0] }));
  const [first] = items;
  // A field below a null is missing too, so only an unknown first step is a mistake.
  const [start = path] = /^[$@]?\.\w+/.exec(path) ?? [];
  if (first && evaluate(start, jsonOf(first)).length === 0) {
    throw new Failure(`--sort-by: a lock has no field ${start}; its fields are those of -o json, such as .renewTime`);
  }
  const compare = (a: unknown, b: unknown) => {
    if (typeof a === "number" && typeof b === "number") return a - b;
    return String(a ?? "").localeCompare(String(b ?? ""), "en", { numeric: true });
  };
  return keyed.sort((a, b) => compare(a.key, b.key)).map(({ item }) => item);
}
