/** Plays one upgrade twice at once: with the plugin in `bed`, and with its plain command in `plain`. */

import { expect } from "vitest";
import { until } from "../bed/wait.ts";
import { migrate } from "../nodes/gate-fixture.ts";

/** Two standbys can differ by one wait between their attempts, which is up to 2.2 retry periods, and by their start. */
const JITTER_SECONDS = 6;

export const ONE = { replicas: 1 };
export const TWO_LOCKS = { sidecars: [{ name: "attacher", lock: "attacher" }] };

export const both = (beds, act) => Promise.all(beds.map(act));

export const versionsOf = (judge) =>
  judge
    .verdict()
    .leaders.map((who) => who.split("/")[0])
    .filter((it, index, all) => it !== all[index - 1]);

export function untilLeads(judge, version, timeoutMs = 300_000) {
  return until(`${version} to lead`, () => judge.leaders.some((who) => who.startsWith(`${version}/`)), timeoutMs);
}

/** Resolves to the plugin's run, once that has ended. */
export async function upgradeBoth(
  [bed, plain],
  next,
  { words = "deploy/op", command = bed.applying(next), options = {} } = {},
) {
  return (await Promise.all([migrate(bed, words, command, options), plain.apply(next)]))[0];
}

/** Never two leaders, and none for at most `extraSeconds` more than without the plugin. Notes both figures. */
export async function expectNoWorse(
  [bed, plain],
  annotate,
  { container = "main", extraSeconds = 0, jitter = JITTER_SECONDS } = {},
) {
  const [ours, theirs] = [bed, plain].map((it) => it.judgeOf(container).verdict());
  const words = ({ twoLeadersSeconds: two, noLeaderSeconds: none }) =>
    `two leaders ${two.toFixed(1)} s, none ${none.toFixed(1)} s`;
  await annotate(`${container}: ${words(ours)}; plain: ${words(theirs)}`);
  expect(ours.twoLeadersSeconds).toBe(0);
  expect(ours.noLeaderSeconds).toBeLessThanOrEqual(theirs.noLeaderSeconds + extraSeconds + jitter);
}
