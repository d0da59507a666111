import { defineConfig } from "vitest/config";

/** Apart from `npm test`, because real nodes need root. One file runs at a time, since one of them stops a kubelet. */
export default defineConfig({
  test: {
    include: ["test/nodes/*.test.ts"],
    globalSetup: "test/nodes/setup.ts",
    reporters: ["verbose"],
    maxWorkers: 1,
    maxConcurrency: 7,
    testTimeout: 300_000,
    hookTimeout: 120_000,
  },
});
