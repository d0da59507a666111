import { describe, expect } from "vitest";
import { identityOf } from "../bed/locks.ts";
import { evicted, exits, expectOpen, refused } from "./checks.ts";
import { workloadOf } from "./diagnosis.ts";
import { test } from "./fixture.ts";

const HOUR = { durationSeconds: 3600 };

describe.concurrent("a release of several locks", () => {
  test("frees all of a workload's, in any namespace, and reports each", async ({ bed, elsewhere }) => {
    const owner = await bed.workloads.replicaSet();
    const pod = await bed.workloads.pod({ owner });
    const holder = identityOf(pod);
    const buckets = Array.from({ length: 40 }, (_, index) => `bucket-${index}`);
    await Promise.all(buckets.map((name) => bed.locks.lease(name, { holder, ...HOUR })));
    await elsewhere.locks.timed("configmap+lease", "far", { holder, ...HOUR });
    // Last, since a Pod's end proves nothing for a lock that is renewed after it.
    await bed.workloads.endPod(pod);
    await bed.locks.lease("stranger", { holder: identityOf(await bed.workloads.pod()), ...HOUR });

    const run = await bed.run(`release ${workloadOf(owner)} --wait=false`);
    exits(0, run);
    expect(run.stdout).toMatch(/^NAMESPACE +LOCK +OLD HOLDER +NEW HOLDER +GAP\n(.+\n){41}released 41 locks\n$/);
    await expectOpen(bed, "lease", "bucket-39");
    await expectOpen(elsewhere, "configmap+lease", "far");
    expect((await bed.writes()).join()).not.toContain("stranger");
  });

  test("asks once, with the Pod's other locks and the lack of a standby", async ({ bed }) => {
    const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet() });
    for (const name of ["a", "b"]) await bed.locks.lease(name, { holder: identityOf(pod), ...HOUR });
    const release = bed.spawn("release Lease/a --evict --wait=false", { terminal: true });
    await release.printed(/\[y\/N\]/);
    expect(release.stdout).toMatch(/has no standby.*1\. evict pod \S+, which holds lease\/a and lease\/b/s);
    expect(await bed.writes()).toEqual([]);
    release.type("y\n");
    await evicted(bed, release, pod);
    await bed.workloads.endPod(pod);
    expect(exits(0, await release.finished()).match(/\[y\/N\]/g)).toHaveLength(1);
    await expectOpen(bed, "lease", "b");
  });

  test("never fences kube-vip's lock for the control plane", async ({ bed }) => {
    await bed.leader("vip", "plndr-cp-lock");
    expect(await refused(bed, "release plndr-cp-lock --force")).toContain("lose our own connection");
  });

  test.for([
    ["release", /name a lock or a workload, or give --node/],
    ["release -A", /give --node/],
    ["release op -A", /use -n instead of -A/],
    ["release --node n --to pod/x", /name the lock or the workload/],
    ["release op --to deploy/x", /--to: .*use pod/],
    ["release --node=", /--node: /],
    [`release ${Array.from({ length: 201 }, (_, index) => `l${index}`).join(" ")}`, /at most 200/],
  ])("refuses a command line that cannot work (%#)", async ([args, cause], { bed }) => {
    expect(exits(1, await bed.run(args))).toMatch(cause);
  });
});
