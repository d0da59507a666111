import fc from "fast-check";
import { expect, test } from "vitest";
import { tableFor } from "../../src/output/fit.ts";

const HEADER = ["NAMESPACE", "NAME", "STYLE", "STATE", "HOLDER", "OWNERS", "HELD", "RENEWED", "AGE"];
const FITTING = { name: "NAME", holder: "HOLDER", usual: { STYLE: "lease", OWNERS: "<none>" } };
const word = (most) => fc.stringMatching(new RegExp(`^[a-z]{1,${most}}$`), { size: "max" });
const row = fc.tuple(
  word(63),
  word(253),
  fc.constantFrom("lease", "configmap+lease"),
  fc.constantFrom("Held", "Abandoned"),
  fc.oneof(word(127), fc.constant("領導".repeat(20))),
  fc.oneof(fc.constant("<none>"), word(90)),
  ...Array.from({ length: 3 }, () => fc.constantFrom("5s", "2m17s")),
);

test("a table fits any width from 80, and keeps every name, style and owner whole", () => {
  fc.assert(
    fc.property(fc.array(row, { minLength: 1, maxLength: 6 }), fc.integer({ min: 80, max: 200 }), (rows, width) => {
      const table = tableFor(width, HEADER, rows, FITTING);
      for (const line of table.split("\n")) expect(line.replace(/[領導]/g, "..").length).toBeLessThanOrEqual(width);
      const facts = rows.flatMap(([namespace, name, style, , , owners]) => [namespace, name, style, owners]);
      for (const fact of facts.filter((it) => it !== "lease" && it !== "<none>"))
        expect(table.replaceAll("\n", "")).toContain(fact);
    }),
    { numRuns: 60 },
  );
});
