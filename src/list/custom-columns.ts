/** `-o custom-columns=NAME:.name,NODE:.holder.node`, as in kubectl. */

import { asJson } from "../output/text.ts";
import { Failure } from "../output/words/outcome.ts";
import { type Evaluate, MAX_TEMPLATE_LENGTH, parsePath } from "./jsonpath.ts";

export interface CustomColumns {
  titles: string[];
  paths: string[];
}

export function parseColumns(text: string): CustomColumns {
  if (text.length > MAX_TEMPLATE_LENGTH) throw new Failure(`it is longer than ${MAX_TEMPLATE_LENGTH} characters`);
  const columns = text.split(",").map((column) => /^([^:]+):(.+)$/s.exec(column.trim()));
  if (columns.includes(null))
    throw new Failure("each column needs a title and a path, such as NAME:.name,NODE:.holder.node");
  return { titles: columns.map((it) => it?.[1] ?? ""), paths: columns.map((it) => parsePath(it?.[2] ?? "")) };
}

export function cellsOf({ paths }: CustomColumns, item: unknown, evaluate: Evaluate): string[] {
  return paths.map((path) => {
    const found = evaluate(path, item).filter((value) => value !== null);
    return found.map((value) => (typeof value === "string" ? value : asJson(value, 0))).join() || "<none>";
  });
}
