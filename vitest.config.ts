import { defineConfig } from "vitest/config";
import { MixingSequencer } from "./test/e2e/sequencer.ts";

// The servers and electors spend memory to save the processor, which is what the tests lack.
process.env.GOGC = "400";
process.env.GOMAXPROCS = "1";
// It is what krew installs, and starts in half the time that Node takes.
process.env.KUBECTL_LEADER_TEST_PLUGIN ||= "dist/bin/kubectl-leader";

export const END_TO_END = { testTimeout: 180_000, hookTimeout: 120_000 };
/** Real controllers would disturb the tests that write Pods by hand, so these have a control plane of their own. */
const ROLLOUT_TESTS = "test/e2e/rollout-*.test.ts";
const ALONE = "test/e2e/alone.test.ts";

export default defineConfig({
  test: {
    // End-to-end tests mostly wait, so several run at once; but an elector that is starved of the processor
    // loses its lock, so the product of these two stays small.
    maxWorkers: 5,
    maxConcurrency: 4,
    // A fresh process for each file would load the bed, or the product, sixty times.
    isolate: false,
    sequence: { sequencer: MixingSequencer },
    projects: [
      {
        extends: true,
        test: { name: "pure", include: ["test/{unit,types,transcripts,simulation}/**/*.test.ts"] },
      },
      {
        extends: true,
        test: {
          name: "e2e",
          include: ["test/e2e/**/*.test.ts"],
          exclude: [ROLLOUT_TESTS, ALONE],
          globalSetup: "test/e2e/global-setup.ts",
          ...END_TO_END,
        },
      },
      {
        extends: true,
        test: { name: "rollouts", include: [ROLLOUT_TESTS], globalSetup: "test/e2e/rollout-setup.ts", ...END_TO_END },
      },
      {
        extends: true,
        test: {
          name: "alone",
          include: [ALONE],
          globalSetup: "test/e2e/global-setup.ts",
          sequence: { groupOrder: 1 },
          ...END_TO_END,
        },
      },
    ],
  },
});
