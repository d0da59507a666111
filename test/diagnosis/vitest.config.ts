import { defineConfig } from "vitest/config";
import { END_TO_END } from "../../vitest.config.ts";

/** `check`, `describe` and `who` look across the cluster, so they get one without the troubles of all other tests. */
export default defineConfig({
  test: {
    include: ["test/diagnosis/*.test.ts"],
    globalSetup: "test/e2e/global-setup.ts",
    maxWorkers: 3,
    maxConcurrency: 4,
    ...END_TO_END,
  },
});
