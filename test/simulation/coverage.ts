/** What the seeds must reach between them. A list that they miss part of says less than it seems to. */

import { DECEPTIONS } from "./setting.ts";
import type { Tally } from "./world.ts";

/** As `user.ts` counts them: "release phase: NAME" and "migrate phase: NAME". */
const PHASES: Record<"release" | "migrate", string[]> = { release: [], migrate: [] };

const ENDINGS = {
  release: ["released", "unchanged", "refused", "unfinished", "failed", "error", "killed"],
  migrate: [
    ...["reserved", "migrated", "aborted", "unsealed", "unchanged"],
    ...["went-back", "refused", "unfinished", "failed", "error", "killed"],
  ],
};

/** The turns that a status does not tell apart, and the words that show each. */
export const TURNS = {
  "going back": /no successor came: going back/,
  "a late successor": /a successor came after all/,
  "forward again": /going forward again/,
  "nobody competes": /nobody competes for either lock/,
  "a split result": /only some locks found a successor/,
  "taken over": /another run has taken over/,
};

const STEPS = ["releasing", "reserved", "fenced", "sealed", "open", "refresh"];
const WRITE_FAULTS = ["kill before", "kill after", "lost reply", "delayed write", "conflict"];
const OTHER_FAULTS = [
  ...["partition of a node", "crash", "failed liveness probe", "deletion of a Pod"],
  ...["restart of a namesake", "end of a namesake", "exit of the main container", "unknown container state"],
  ...["PodGC", "forced deletion", "forced deletion on a lost node"],
];

const WANTED = [
  ...Object.entries(PHASES).flatMap(([verb, phases]) => phases.map((phase) => `${verb} phase: ${phase}`)),
  ...Object.entries(ENDINGS).flatMap(([verb, endings]) => endings.map((ending) => `${verb} ended: ${ending}`)),
  ...Object.keys(TURNS).map((turn) => `turn: ${turn}`),
  ...WRITE_FAULTS.flatMap((fault) => STEPS.map((step) => `fault: ${fault}: ${step}`)),
  ...OTHER_FAULTS.map((fault) => `fault: ${fault}`),
  ...["no deception", ...DECEPTIONS].flatMap((name) => [`seeds: ${name}, P + R < L`, `seeds: ${name}, P + R > L`]),
  "break-in",
  "late wipe",
  "several locks migrated",
  "missing timed source fenced",
  "the user's word in place of proof",
];

export function neverReached(tally: Tally): string[] {
  return WANTED.filter((what) => !tally.has(what));
}

export function tallyText(tally: Tally): string {
  const counts = [...tally.keys(), ...neverReached(tally)].sort();
  return counts.map((what) => `${String(tally.get(what) ?? "NEVER").padStart(9)}  ${what}`).join("\n");
}
