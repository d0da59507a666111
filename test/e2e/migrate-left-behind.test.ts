/** A migration can be begun by one version of the plugin and ended by the next. */

import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { evicted, exits, proofOf, refused, statesOf } from "./checks.ts";
import { test } from "./fixture.ts";
import { migration, type Remains, recreate } from "./left-behind/remains.ts";

const FOLDER = new URL("left-behind/", import.meta.url);

const cases = readdirSync(FOLDER)
  .filter((file) => file.endsWith(".json"))
  .flatMap((file) => {
    const remains: Remains = JSON.parse(readFileSync(new URL(file, FOLDER), "utf8"));
    return remains.steps.map((step) => [`${file.replace(".json", "")}: ${step.roles}`, remains, step] as const);
  });

/** Plays the kubelet for a for-life owner, and checks that neither lock opens while that Pod runs. */
async function endOwner(bed, plugin, pod) {
  await evicted(bed, plugin, pod);
  await plugin.printed(/waiting/);
  await sleep(1000);
  expect(await bed.locks.marker("Lease", "new")).toBeDefined();
  expect(await bed.locks.get("ConfigMap", "old")).toBeDefined();
  await bed.workloads.endPod(pod);
}

describe.concurrent("what an earlier version left", () => {
  test.for(cases)("is finished, from %s", async ([, remains, step], { bed }) => {
    const pod = await recreate(bed, remains, step);
    const isForLife = remains.style === "for-life";
    const isUnproved = !step.roles.includes("sealed");
    const plugin = bed.spawn(`${migration(remains.style)} -o json`);
    if (isForLife && isUnproved) await endOwner(bed, plugin, pod);

    const run = await plugin.finished();
    exits(0, run);
    if (isUnproved) expect(proofOf(run)).toBe(isForLife ? "termination" : "silence");
    expect(await statesOf(bed, "old", "new")).toEqual(["Sealed", "Free"]);
  });

  test.for(cases)("is aborted until its target is open, from %s", async ([, remains, step], { bed }) => {
    const pod = await recreate(bed, remains, step);
    const abort = migration(remains.style, "--abort");
    if (step.roles.endsWith("plain")) {
      expect(await refused(bed, abort)).toMatch(/kubectl leader migrate lease\/new \S+\/old/);
      return;
    }
    const plugin = bed.spawn(abort);
    if (step.pod === "terminating") await endOwner(bed, plugin, pod);

    exits(0, await plugin.finished());
    const [old, target] = await statesOf(bed, "old", "new");
    expect(target).toBe("Sealed");
    // No elector runs, so a timed source that was never fenced runs out. An open for-life lock does not exist.
    if (step.roles.startsWith("plain")) expect(old).toMatch(/^(Held|Expired)$/);
    else expect(old).toBe(remains.style === "for-life" ? undefined : "Free");
  });
});
