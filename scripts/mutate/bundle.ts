/** One script with the pure tests, and the code that they test with its mutants. */

import { readdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { build, type Plugin } from "esbuild";
import { instrument, type Mutant } from "./instrument.ts";

const UNIT_TESTS = "test/unit";

export async function bundle(files: string[]): Promise<{ script: string; mutants: Mutant[] }> {
  const mutants: Mutant[] = [];
  const sources = new Map(files.map((file) => [resolve(file), instrument(file, readFileSync(file, "utf8"), mutants)]));
  const withMutants: Plugin = {
    name: "mutants",
    setup(bundler) {
      bundler.onResolve({ filter: /^vitest$/ }, () => ({ path: resolve("scripts/mutate/unit-tests.ts") }));
      bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
        sources.has(path) ? { contents: sources.get(path), loader: "ts" } : undefined,
      );
    },
  };
  const unitFiles = readdirSync(UNIT_TESTS, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".test.ts"))
    .map((name) => JSON.stringify(`./${UNIT_TESTS}/${name}`));
  const contents = [
    'export { allTests } from "./scripts/mutate/suite.ts";',
    'import { beginFile } from "vitest";',
    ...unitFiles.map((path) => `beginFile(${path}); require(${path});`),
  ].join("\n");
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: "." },
    bundle: true,
    write: false,
    platform: "node",
    format: "cjs",
    packages: "external",
    // A script that runs in a `vm` context cannot import.
    supported: { "dynamic-import": false },
    banner: { js: '"use strict";' },
    plugins: [withMutants],
  });
  return { script: outputFiles[0].text, mutants };
}
