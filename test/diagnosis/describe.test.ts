import { describe, expect } from "vitest";
import { identityOf } from "../bed/locks.ts";
import { unique } from "../bed/names.ts";
import { evicted, exits, expectHandover } from "../e2e/checks.ts";
import { DAY_SECONDS, described, follow, healthy, heldBy, unseenBy, workloadOf } from "../e2e/diagnosis.ts";
import { test } from "../e2e/fixture.ts";

describe.concurrent("describe", () => {
  test("a leader that renews gets no advice, and can still be evicted", async ({ bed }) => {
    const owner = await bed.workloads.replicaSet();
    const [pod, standby] = [await bed.workloads.pod({ owner }), await bed.workloads.pod({ owner })];
    const leader = await bed.leader("leader", "op", { pod });
    await bed.elector("standby", "op", { pod: standby });

    const text = exits(0, await bed.run(`describe ${workloadOf(owner)}`));
    for (const fact of [pod.metadata.name, pod.spec.nodeName, standby.metadata.name]) expect(text).toContain(fact);
    expect(text).toMatch(/Verdict: +Held.*\n$/);
    const { locks, findings } = await described(bed, "op");
    expect(findings).toEqual([]);
    expect(locks).toMatchObject([{ state: "Held", standbys: [{ name: standby.metadata.name }] }]);
    expect(await bed.writes()).toEqual([]);

    const release = bed.spawn("release op --evict");
    await evicted(bed, release, pod);
    await leader.kill("SIGTERM");
    await bed.workloads.endPod(pod, { phase: "Succeeded" });
    exits(0, await release.finished());
    await expectHandover(bed, "leader", "standby");
  });

  test("leadership that keeps changing shows in the election's Events", async ({ bed }) => {
    const [first, second] = [unique("first"), unique("second")];
    const leader = await bed.leader("first", "op", { hostname: first });
    const standby = await bed.elector("second", "op", { hostname: second });
    const eventsAre = (count) => async () => (await bed.api.list("Event", bed.namespace)).length >= count;
    await leader.until("its Event", eventsAre(1));
    await leader.kill();
    await standby.until("its Event", eventsAre(2));

    const [{ events, transitions }] = (await described(bed, "op")).locks;
    expect(transitions).toBe(1);
    expect(events.map(({ message }) => message.split("_")[0])).toEqual([first, second]);
    expect(exits(0, await bed.run("describe op"))).toMatch(
      new RegExp(`Terms: .*: ${first}_.*\n .* to now: ${second}_`),
    );
  });

  test("a holder outside the cluster is Held, and no problem", async ({ bed }) => {
    await bed.leader("vm", "op", { hostname: unique("build-vm") });
    await bed.elector("standby", "op");
    expect(exits(0, await bed.run("describe op"))).toMatch(/Pod: +not identified/);
    await healthy(bed);
    const [lock] = (await described(bed, "op")).locks;
    expect(lock).toMatchObject({ state: "Held", holder: { pod: null }, standbys: null });
    expect(lock.advice).toEqual([]);
    exits(0, await bed.run("release op --force"));
    await expectHandover(bed, "vm", "standby");
  });

  test("a holder under a node's name shows that node", async ({ bed }) => {
    const { name } = (await bed.workloads.node()).metadata;
    await bed.locks.lease("op", { holder: name, durationSeconds: 3600 });
    const text = exits(0, await bed.run("describe op"));
    expect(text).toMatch(new RegExp(`Node: +${name} \\(Ready\\)`));
    expect(text).toMatch(/Verdict: +Held/);
    await healthy(bed);
  });

  test("a lock and its Pod in two namespaces lead to each other", async ({ bed, elsewhere }) => {
    const owner = await bed.workloads.replicaSet();
    const pod = await bed.workloads.pod({ owner });
    await heldBy(elsewhere, "op", pod);
    const holder = { pod: { namespace: bed.namespace, name: pod.metadata.name } };
    const expected = { locks: [{ namespace: elsewhere.namespace, state: "Held", holder }], findings: [] };
    expect(await described(elsewhere, "op")).toMatchObject(expected);
    expect(await described(bed, workloadOf(owner))).toMatchObject(expected);
  });

  test("a pair is one lock", async ({ bed }) => {
    await bed.leader("leader", "op", { style: "configmap+lease" });
    expect((await described(bed, "op")).locks).toMatchObject([{ style: "configmap+lease", state: "Held" }]);
    await healthy(bed);
  });

  test("a silent ConfigMap beside its live Lease is a leftover, and its Pod needs no restart", async ({ bed }) => {
    const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet() });
    const { spec } = await heldBy(bed, "op", pod);
    await bed.locks.timed("configmap", "op", { holder: spec.holderIdentity, renewedSecondsAgo: 60 * DAY_SECONDS });
    expect((await described(bed, "lease/op")).locks).toMatchObject([{ style: "lease", state: "Held" }]);
    const text = exits(0, await bed.run("describe configmap/op"));
    expect(text).toContain("a leftover");
    expect(text).not.toContain("kubectl delete");
    await healthy(bed);
  });

  test("a retired revision's Lease is Abandoned, and prune removes it", async ({ bed }) => {
    await bed.locks.lease("op", { holder: unique("retired"), renewedSecondsAgo: 60 * DAY_SECONDS });
    const [lock] = (await described(bed, "op")).locks;
    expect(lock.state).toBe("Abandoned");
    await follow(bed, lock.advice[0], "--yes");
    expect(await bed.locks.get("Lease", "op")).toBeUndefined();
  });

  test("with rights to Leases alone says what it could not see, and concludes nothing", async ({ bed }) => {
    const owner = await bed.workloads.replicaSet();
    const pod = await bed.workloads.endPod(await bed.workloads.pod({ owner }));
    await bed.locks.lease("op", { holder: identityOf(pod), durationSeconds: 3600, renewedSecondsAgo: 60 });
    expect((await described(bed, "op")).locks[0].state).toBe("Stuck");

    const { kubeconfig } = await bed.account({ verbs: ["get", "list"], resources: ["leases"] });
    const unseen = expect.arrayContaining(["pods"]);
    const lock = await described(bed, "op", { kubeconfig });
    expect(lock).toMatchObject({ locks: [{ state: "Held", standbys: null }], findings: [], unseen });
    expect(await described(bed, workloadOf(owner), { kubeconfig })).toMatchObject({ findings: [], unseen });
    for (const scope of ["", workloadOf(owner)]) expect(await unseenBy(bed, scope, { kubeconfig })).toEqual(unseen);
    const run = await bed.run("check", { kubeconfig });
    expect(run.stderr).toMatch(/could not see .*pods/);
    expect(run.stdout).toContain("we cannot say that all is well");
  });

  test("control characters from the cluster never reach the terminal", async ({ bed }) => {
    const evil = "a\u001b[2J\u009b\u202e\nVerdict: forged";
    await bed.locks.lease("op", { holder: evil, durationSeconds: 3600 });
    await bed.locks.timed("configmap", "op", { holder: `b${evil}`, durationSeconds: 3600 });
    const { namespace } = bed;
    const involvedObject = { kind: "Lease", namespace, name: "op" };
    await bed.api.create({ kind: "Event", metadata: { namespace, name: "op.1" }, involvedObject, message: evil });
    const commands = ["describe lease/op", "describe lease/op -o json", "who lease/op", "check", "check -o json"];
    for (const { stdout, stderr } of await Promise.all(commands.map((command) => bed.run(command)))) {
      expect(stdout + stderr).toContain("a\\u001b[2J\\u009b\\u202e");
      expect((stdout + stderr).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
      expect(stdout + stderr).not.toMatch(/^Verdict: forged/m);
    }
  });

  test.for(["describe", "who", "check"])("%s of a workload that does not exist is an error", async (verb, { bed }) => {
    expect(exits(1, await bed.run(`${verb} deploy/nothing`))).toContain("no deployment/nothing in namespace");
  });
});
