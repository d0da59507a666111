import { expect } from "vitest";
import { pathOf } from "../bed/api.ts";
import { ls, namesOf } from "../e2e/checks.ts";
import { test } from "../e2e/fixture.ts";

test("ls shows every lock of a list that is longer than a page", async ({ bed }) => {
  const names = Array.from({ length: 520 }, (_, index) => `lock-${String(index).padStart(3, "0")}`);
  for (const name of names) {
    await Promise.all([
      bed.locks.lease(name, { holder: "" }),
      bed.api.create({
        kind: "ConfigMap",
        metadata: { namespace: bed.namespace, name: `data-${name}` },
        data: { a: "b" },
      }),
    ]);
  }
  await bed.locks.timed("configmap", "z-last", { holder: "" });
  expect(namesOf(await ls(bed))).toEqual([...names, "z-last"]);
  // Other tests list the whole cluster.
  for (const kind of ["Lease", "ConfigMap"]) {
    await bed.api.request("DELETE", pathOf({ kind, metadata: { namespace: bed.namespace } }));
  }
});
