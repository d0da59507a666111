import { expect, test } from "vitest";
import { layoutFaults } from "../../scripts/check-layout.ts";

const faultsOf = (files) =>
  layoutFaults(new Map(Object.entries(files).map(([file, name]) => [file, `import type {\n  A,\n} from "${name}";`])));

test.each([
  [{ "release/run.ts": "../runtime/driver.ts", "migrate/run.ts": "../gate/exports.ts" }, undefined],
  [{ "runtime/driver.ts": "../release/run.ts" }, "runtime lies below release"],
  [{ "migrate/run.ts": "../gate/run.ts" }, "only through gate/exports.ts"],
  [{ "release/steps/group.ts": "../run.ts" }, "imports only pure ones"],
  [{ "safety/permit.ts": "node:fs" }, "does no I/O"],
  [{ "release/run.ts": "commander" }, "not its library"],
  [{ "utils/all.ts": "valibot" }, "in no known folder"],
  [{ "lock/a.ts": "./b.ts", "lock/b.ts": "./a.ts" }, "a cycle: lock/a.ts > lock/b.ts > lock/a.ts"],
])("the layout of %j", (files, fault) => {
  expect(faultsOf(files)).toEqual(fault ? [expect.stringContaining(fault)] : []);
});
