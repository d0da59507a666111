import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { identityOf } from "../bed/locks.ts";
import { exits } from "./checks.ts";

export const DAY_SECONDS = 86_400;

export const codesOf = ({ findings }) => findings.map(({ code }) => code);
export const workloadOf = (replicaSet) => `deploy/${replicaSet.metadata.ownerReferences[0].name}`;

export async function described(bed, subject, options = {}) {
  const run = await bed.run(`describe ${subject} -o json`, options);
  exits(0, run);
  return JSON.parse(run.stdout);
}

export async function healthy(bed, scope = "", options = {}) {
  const run = await bed.run(`check ${scope} -o json`, options);
  exits(0, run);
  expect(JSON.parse(run.stdout)).toMatchObject({ kind: "CheckResult", exitCode: 0, findings: [] });
  return JSON.parse(run.stdout);
}

/** What was hidden from a `check` that failed for that alone. */
export async function unseenBy(bed, scope, options) {
  const run = await bed.run(`check ${scope} -o json`, options);
  exits(5, run);
  expect(codesOf(JSON.parse(run.stdout))).toEqual(["unseen"]);
  return JSON.parse(run.stdout).unseen;
}

/** The only finding of `check`, once its text and its JSON have been seen to say the same. */
export async function found(bed, code, scope = "") {
  const [text, json] = await Promise.all([bed.run(`check ${scope}`), bed.run(`check ${scope} -o json`)]);
  exits(5, text);
  exits(5, json);
  const result = JSON.parse(json.stdout);
  expect(codesOf(result), text.stdout).toEqual([code]);
  const [finding] = result.findings;
  expect(text.stdout).toContain(`${code}: ${finding.object.kind}/${finding.object.name} in `);
  expect(finding.advice).not.toEqual([]);
  for (const { purpose, command } of finding.advice) expect(text.stdout).toContain(command ?? purpose);
  return finding;
}

/** Runs the very command that a piece of advice names. */
export async function follow(bed, { argv: [program, ...words] }, ...flags) {
  expect(program).toBe("kubectl");
  return exits(0, await (words[0] === "leader" ? bed.run([...words.slice(1), ...flags]) : bed.kubectl(words)));
}

/** A Lease that stays Held for as long as a test lasts. */
export function heldBy(bed, name, pod) {
  return bed.locks.lease(name, { holder: identityOf(pod), durationSeconds: 3600 });
}

/** Creation times are in whole seconds. */
export const nextSecond = () => sleep(1100);
