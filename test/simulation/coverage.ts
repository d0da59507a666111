/** What the seeds must reach between them. A list that they miss part of says less than it seems to. */

import { DOUBTS, doubtsAdmission } from "./doubts.ts";
import { DECEPTIONS } from "./setting.ts";
import { LENGTHS } from "./timings.ts";
import type { Tally } from "./world.ts";

const PHASES = {
  release: ["watch", "step-down", "prove", "open", "confirm"],
  migrate: [
    ...["reserve", "bar", "reserved", "rollout", "prove", "open"],
    ...["seal", "confirm", "no-successor", "guard", "done", "unseal", "unsealed"],
  ],
};

/** How the machines ended. */
const RESULTS = {
  release: ["free", "replaced", "refused", "done", "halted", "in-place"],
  migrate: [
    ...["finished", "went-back", "nobody-competes", "no-successor", "split"],
    ...["upgrade-failed", "replaced", "refused", "halted"],
  ],
};

/** What the user was told. */
const ENDINGS = {
  release: ["released", "unchanged", "refused", "unfinished", "failed", "error", "killed"],
  migrate: [
    ...["reserved", "migrated", "aborted", "unsealed", "unchanged"],
    ...["went-back", "refused", "unfinished", "failed", "error", "killed"],
  ],
};

const TURNS = ["back", "late", "forward-again", "back-again", "returned", "forward"];

const STEPS = ["releasing", "reserved", "fenced", "sealed", "open", "refresh", "prefer"];
export const WRITE_FAULTS = ["kill before", "kill after", "lost reply", "delayed write", "conflict"];
const OTHER_FAULTS = [
  ...["partition of a node", "crash", "failed liveness probe", "deletion of a Pod", "failed upgrade command"],
  ...["restart of a namesake", "end of a namesake", "exit of the main container", "unknown container state"],
  ...["PodGC", "forced deletion", "forced deletion on a lost node"],
];

/** Of both kinds of seed. A doubt counts only if it has had an effect. */
export const WANTED_OF_DOUBTS = [
  ...DOUBTS.map((doubt) => `seeds by doubt: ${doubt}`),
  ...LENGTHS.map((length) => `seeds by lease: ${length}`),
  ...["a silent Node stays Ready", ...DOUBTS.filter(doubtsAdmission)].map((doubt) => `doubt met: ${doubt}`),
  ...["Pods start slowly", "Pods crash after they lead", "Pods outlive their elector"].map((it) => `fault: ${it}`),
  ...["a live kubelet", "a dead kubelet"].flatMap((kubelet) =>
    ["an Event", "no Event"].map((event) => `fault: a deleted Pod runs on, with ${kubelet} and ${event}`),
  ),
  "fault: jump of a clock",
];

export const WANTED = [
  ...WANTED_OF_DOUBTS,
  ...Object.entries(PHASES).flatMap(([verb, phases]) => phases.map((phase) => `${verb} phase: ${phase}`)),
  ...Object.entries(ENDINGS).flatMap(([verb, endings]) => endings.map((ending) => `${verb} ended: ${ending}`)),
  ...Object.entries(RESULTS).flatMap(([verb, results]) => results.map((result) => `${verb} result: ${result}`)),
  ...TURNS.map((turn) => `migrate turn: ${turn}`),
  ...WRITE_FAULTS.flatMap((fault) => STEPS.map((step) => `fault: ${fault}: ${step}`)),
  ...OTHER_FAULTS.map((fault) => `fault: ${fault}`),
  ...["no deception", ...DECEPTIONS].flatMap((name) => [`seeds: ${name}, P + R < L`, `seeds: ${name}, P + R > L`]),
  "break-in",
  "late wipe",
  "several locks migrated",
  "another lock of an evicted Pod freed",
  "--node opened a lock",
  "--node opened several locks",
  "--node went on from a fence",
  "a static Pod's lock opened",
  "chosen successor: placed",
  "chosen successor: missed",
  "missing timed source fenced",
  "the user's word in place of proof",
];

export function neverReached(tally: Tally, wanted: string[]): string[] {
  return wanted.filter((what) => !tally.has(what));
}

export function tallyText(tally: Tally, wanted: string[]): string {
  const counts = [...tally.keys(), ...neverReached(tally, wanted)].sort();
  return counts.map((what) => `${String(tally.get(what) ?? "NEVER").padStart(9)}  ${what}`).join("\n");
}
