import { expect, test } from "vitest";
import { applyTemplate, evaluator, parsePath, parseTemplate, sortedBy } from "../../src/list/jsonpath.ts";

const items = [
  { name: "a", state: "Held", transitions: 10, holder: { node: "n1" } },
  { name: "b\u001b", state: "Free", transitions: 9, holder: null },
];

test.for([
  ["{.items[*].name}", "a b\\u001b"],
  ['{range .items[*]}{.state}{"\\t"}{.holder.node}{"\\n"}{end}', "Held\tn1\nFree\t\n"],
  ['{.items[?(@.holder.node=="n1")].name}', "a"],
  ["last: {.items[-1].state}, {.items[0].holder}", 'last: Free, {"node":"n1"}'],
  ["{.nothing}", ""],
])("the template %s", async ([template, expected]) => {
  expect(applyTemplate(parseTemplate(template), { items }, await evaluator())).toBe(expected);
});

test.for(["", "{.items", "{range .items[*]}", "{end}", "{items[}", "{.a[}"])("%j is no template", (template) => {
  expect(() => parseTemplate(template)).toThrow(/template|JSONPath/);
});

test("a filter runs no code", async () => {
  const template = parseTemplate("{.items[?(@.constructor.constructor('globalThis.ran = true')())]}");
  applyTemplate(template, { items }, await evaluator());
  expect(globalThis.ran).toBeUndefined();
});

test("sorting goes by number or text, puts what is missing first, and names an unknown field", async () => {
  const evaluate = await evaluator();
  const states = (path) => sortedBy(items, parsePath(path), (it) => it, evaluate).map(({ state }) => state);
  for (const path of [".transitions", "{.state}", "holder.node"]) expect(states(path)).toEqual(["Free", "Held"]);
  expect(states(".metadata.name")).toEqual(["Held", "Free"]);
  expect(() => states(".status.phase")).toThrow("no field .status");
});
