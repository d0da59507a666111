import { expect } from "vitest";
import { KINDS } from "../bed/locks.ts";
import { until } from "../bed/wait.ts";

export const STYLES = Object.keys(KINDS);
const STACK_TRACE = /^\s+at .*:\d+:\d+/m;

/** A short wait is not printed, so those lines come and go with the machine's speed. */
export const withoutWaits = (output: string) => output.replace(/^waiting for .*\n/gm, "");

/** Checks the exit code, showing the whole run if it is wrong, and returns all that the run printed. */
export function exits(code, run): string {
  const output = run.stdout + run.stderr;
  expect(run.code, output).toBe(code);
  expect(output).not.toMatch(STACK_TRACE);
  return output;
}

/** What a successful run with `-o json` took for proof that the holder had stopped. */
export function proofOf(run): string {
  exits(0, run);
  return JSON.parse(run.stdout).handovers[0].proof;
}

export async function ls(bed, flags = "", options = {}) {
  const run = await bed.run(`ls -o json ${flags}`, options);
  exits(0, run);
  return JSON.parse(run.stdout).items;
}

export const namesOf = (items) => items.map((item) => item.name).sort();

/** The one row of `ls` for this name. */
export async function row(bed, name, options = {}) {
  const rows = (await ls(bed, "", options)).filter((item) => item.name === name);
  expect(rows).toHaveLength(1);
  return rows[0];
}

/** The states of these locks in one listing. Undefined for one that is not there. */
export async function statesOf(bed, ...names) {
  const items = await ls(bed);
  expect(new Set(namesOf(items)).size).toBe(items.length);
  return names.map((name) => items.find((item) => item.name === name)?.state);
}

/** Runs a command that must be refused as unsafe without a write, and returns the refusal. */
export async function refused(bed, args, options = {}): Promise<string> {
  const run = await bed.run(args, options);
  exits(3, run);
  expect(await bed.writes()).toEqual([]);
  return run.stderr;
}

export function fenced(bed, plugin, kind, name) {
  return plugin.until(`a fence on ${name}`, () => bed.locks.marker(kind, name));
}

/** An open lock has an empty holder and keeps its other fields, since some electors hang on a missing one. */
export async function expectOpen(bed, style, name) {
  for (const kind of KINDS[style]) {
    expect(await bed.locks.record(kind, name)).toMatchObject({
      holderIdentity: "",
      leaseDurationSeconds: 1,
      acquireTime: expect.any(String),
      renewTime: expect.any(String),
    });
    expect(await bed.locks.marker(kind, name)).toBeUndefined();
  }
}

/** These led, in this order, and never two at once. */
export async function expectHandover(bed, ...leaders) {
  await bed.judge.term(leaders.length);
  expect(bed.judge.verdict()).toMatchObject({ leaders, twoLeadersSeconds: 0 });
  expect(bed.judge.leaders).toEqual(leaders.slice(-1));
}

/** Does for a Pod what a for-life elector does: tries to create the lock until it succeeds. */
export function competeForLife(bed, name, pod) {
  return until("the for-life lock to be free", () =>
    bed.locks.forLife(name, pod).catch((error) => {
      if (error.status !== 409) throw error;
    }),
  );
}

export function evicted(bed, plugin, pod) {
  return plugin.until("the eviction", async () => (await bed.api.get(pod)).metadata.deletionTimestamp);
}

/** The commands that a run ends with, as a user would copy them. */
export const advisedBy = ({ stderr }): string[] =>
  [...stderr.matchAll(/^ {2}.*: {2}(kubectl .*)$/gm)].map(([, it]) => it);

/** Runs each advised command that matches, in order, and returns what they printed. All must succeed. */
export async function followAdvice(bed, run, pattern = /./, options = {}): Promise<string> {
  const commands = advisedBy(run).filter((command) => pattern.test(command));
  expect(commands, run.stderr).not.toEqual([]);
  let output = "";
  for (const command of commands) {
    const [, verb, ...words] = command.split(" ");
    output += exits(0, await (verb === "leader" ? bed.run(words, options) : bed.kubectl([verb, ...words])));
  }
  return output;
}
