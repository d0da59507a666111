import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

test("the type checker rejects an opening without a permit, and a proof or an eviction on a guess", {
  timeout: 120_000,
}, () => {
  const { status, stdout } = spawnSync("node_modules/.bin/tsc", ["--project", "test/types"], { encoding: "utf8" });
  expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
});
