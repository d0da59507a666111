/** What the seeds of `--gates` must reach between them. */

import { WANTED_OF_DOUBTS, WRITE_FAULTS } from "../coverage.ts";
import { GATE_DECEPTIONS } from "./scenario.ts";

const NEWS = ["set", "shared", "resumed", "closed", "reopened", "deposing", "going-back", "admitted", "removed"];
const RESULTS = ["lifted", "no-gate", "replaced", "reserved", "halted", "lapsed", "unenforced"];
const ENDINGS = ["reserved", "migrated", "aborted", "unchanged", "unfinished", "went-back", "failed", "killed"];
const STEPS = ["setting", "open", "closing", "admitted", "attended", "lifted"];

export const WANTED_OF_GATES = [
  ...WANTED_OF_DOUBTS,
  ...NEWS.map((news) => `gate news: ${news}`),
  ...RESULTS.map((result) => `gate result: ${result}`),
  ...ENDINGS.map((ending) => `upgrade ended: ${ending}`),
  ...WRITE_FAULTS.flatMap((fault) => STEPS.map((step) => `fault: ${fault}: ${step}`)),
  ...["no deception", ...GATE_DECEPTIONS].flatMap((name) => [`seeds: ${name}, P + R < L`, `seeds: ${name}, P + R > L`]),
  "fault: straggler",
  "the user's word in place of proof",
];

export const WANTED_OF_WATCHERS = [
  ...["upgrade", "pod-ended", "container-exited", "let-go", "expired"].map((cause) => `history: ${cause}`),
  ...["set", "shared", "closed", "reopened", "deposing", "admitted"].map((news) => `gate news: ${news}`),
  "watcher ended: killed",
  "watched: at rest again",
];
