import { describe, expect } from "vitest";
import { unique } from "../bed/names.ts";
import { exits } from "../e2e/checks.ts";
import { heldBy, workloadOf } from "../e2e/diagnosis.ts";
import { test } from "../e2e/fixture.ts";

async function failure(bed, subject) {
  const run = await bed.run(`who ${subject}`);
  exits(1, run);
  expect(run.stdout).toBe("");
  return run.stderr;
}

describe.concurrent("who", () => {
  test("prints the leader's Pod and nothing else, for a lock or a workload", async ({ bed }) => {
    const owner = await bed.workloads.replicaSet();
    const pod = await bed.workloads.pod({ owner });
    await bed.workloads.pod({ owner });
    await bed.leader("leader", "op", { pod });
    await bed.locks.forLife("op-lock", pod);
    for (const subject of ["op", "cm/op-lock", workloadOf(owner)]) {
      expect(await bed.run(`who ${subject}`)).toMatchObject({
        code: 0,
        stdout: `pod/${pod.metadata.name}\n`,
        stderr: "",
      });
    }
  });

  test("notes on stderr that the Pod is in another namespace", async ({ bed, elsewhere }) => {
    const pod = await elsewhere.workloads.pod();
    await heldBy(bed, "op", pod);
    const stderr = expect.stringContaining(`-n ${elsewhere.namespace}`);
    expect(await bed.run("who op")).toMatchObject({ code: 0, stdout: `pod/${pod.metadata.name}\n`, stderr });
  });

  test("fails when nobody leads", async ({ bed }) => {
    const owner = await bed.workloads.replicaSet();
    await bed.locks.lease("free", { holder: "" });
    await bed.locks.forLife("op-lock", await bed.workloads.endPod(await bed.workloads.pod()));
    expect(await failure(bed, "free")).toContain("nobody leads under lease/free, which is Free");
    expect(await failure(bed, "op-lock")).toContain("which is Stuck");
    expect(await failure(bed, workloadOf(owner))).toMatch(/no Pod of .* holds a lock.*\n.*kubectl leader describe/);
  });

  test("fails when the holder is not identified", async ({ bed }) => {
    const holder = unique("build-vm");
    await bed.locks.lease("op", { holder, durationSeconds: 3600 });
    expect(await failure(bed, "op")).toContain(`${holder}, which is no Pod that we can identify`);
  });

  test("fails when different Pods hold a workload's locks, and lists them", async ({ bed }) => {
    const owner = await bed.workloads.replicaSet();
    const [first, second] = [await bed.workloads.pod({ owner }), await bed.workloads.pod({ owner })];
    await heldBy(bed, "attacher", first);
    await heldBy(bed, "resizer", second);
    expect(await failure(bed, workloadOf(owner))).toContain(
      `lease/attacher by pod ${first.metadata.name}, lease/resizer by pod ${second.metadata.name}`,
    );
  });
});
