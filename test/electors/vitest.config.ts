import { defineConfig } from "vitest/config";
import { MatrixReporter } from "./reporter.ts";

/** Apart from `npm test`, because these tests need Go, Maven and Python. */
export default defineConfig({
  test: {
    include: ["test/electors/*.test.ts"],
    hideSkippedTests: true,
    globalSetup: "test/electors/setup.ts",
    reporters: ["default", new MatrixReporter()],
    // Each JVM takes seconds of the processor to start, and an elector that is starved loses its lock.
    maxWorkers: 1,
    maxConcurrency: 5,
    testTimeout: 240_000,
    hookTimeout: 120_000,
  },
});
