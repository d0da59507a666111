import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // End-to-end tests mostly wait, so several run at once; but an elector that is starved of the processor
    // loses its lock, so the product of these two stays small.
    maxWorkers: 2,
    maxConcurrency: 4,
    projects: [
      {
        extends: true,
        test: { name: "pure", include: ["test/{unit,simulation}/**/*.test.ts"] },
      },
      {
        extends: true,
        test: {
          name: "e2e",
          include: ["test/e2e/**/*.test.ts"],
          globalSetup: "test/e2e/global-setup.ts",
          testTimeout: 180_000,
          hookTimeout: 120_000,
        },
      },
    ],
  },
});
