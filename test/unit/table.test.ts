import fc from "fast-check";
import { expect, test } from "vitest";
import { Columns } from "../../src/output/table.ts";

test("a pipe gets the lines that cli-table3 draws for a terminal", () => {
  const cell = fc.oneof({ arbitrary: fc.string(), weight: 20 }, { arbitrary: fc.constant("領導"), weight: 1 });
  const row = fc.tuple(fc.stringMatching(/^[a-z]{1,9}$/), cell, cell);
  fc.assert(
    fc.property(fc.array(row, { minLength: 1, maxLength: 30 }), (rows) => {
      expect(new Columns(false).layOut(rows)).toBe(new Columns(true).layOut(rows));
    }),
    { numRuns: 30 },
  );
});
