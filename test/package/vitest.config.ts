import { defineConfig } from "vitest/config";

/** Apart from `npm test`, because these tests need Go and build every executable. */
export default defineConfig({
  test: {
    include: ["test/package/*.test.ts"],
    globalSetup: "test/e2e/global-setup.ts",
    testTimeout: 600_000,
    hookTimeout: 1_200_000,
  },
});
