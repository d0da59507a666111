import { defineConfig } from "vitest/config";

/**
 * Apart from `npm test`, because these tests need Go and build every executable. That runs the connection tests on the
 * executable, and here they run on Node, whose network stack is another.
 */
export default defineConfig({
  test: {
    include: ["test/package/*.test.ts", "test/e2e/connection*.test.ts"],
    globalSetup: "test/e2e/global-setup.ts",
    testTimeout: 600_000,
    hookTimeout: 1_200_000,
  },
});
