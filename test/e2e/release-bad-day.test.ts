/** `release` while the cluster is in trouble. R4, R6, R8 and R13 run on real kubelets too. */

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { identityOf } from "../bed/locks.ts";
import { answer } from "../bed/proxy.ts";
import { until } from "../bed/wait.ts";
import { isWrite } from "../soak/faults.ts";
import { advisedBy, exits, expectHandover, expectOpen, fenced, followAdvice, refused } from "./checks.ts";
import { described, heldBy, workloadOf } from "./diagnosis.ts";
import { deployment, kubelet } from "./evictions.ts";
import { test, through } from "./fixture.ts";

const nameOf = ({ metadata }) => metadata.name;
const isEviction = ({ url }) => url.pathname.endsWith("/eviction");
const evictionsIn = async (bed) => (await bed.writes()).filter((write) => write.endsWith("/eviction"));
const holderOf = async (bed, name) => (await bed.locks.record("Lease", name)).holderIdentity;

/** The same, with an elector in each Pod. The first one leads. */
async function operator(bed, lock, nodes?) {
  const app = await deployment(bed, nodes);
  const leader = await bed.leader("first", lock, { pod: app.pod });
  if (app.pods[1]) await bed.elector("second", lock, { pod: app.pods[1] });
  return { ...app, leader };
}

describe.concurrent("each lock goes on by itself", () => {
  test("R1: two open by their silence, while each write to a third takes 6 s", async ({ bed, onTestFinished }) => {
    const node = await bed.workloads.node();
    const { pod } = await deployment(bed, [node, undefined]);
    await Promise.all(["slow", "a", "b"].map((name) => bed.leader(name, name, { pod })));
    let slowWrites = 0;
    const options = await through(bed, onTestFinished, async (call) => {
      if (isWrite(call) && call.url.pathname.endsWith("/slow") && ++slowWrites) await sleep(6000);
      await call.relay();
    });
    const release = bed.spawn(`release --node ${nameOf(node)} --force --wait=false`, options);
    await release.printed(/opened lease\/a/);
    await release.printed(/opened lease\/b/);
    expect(slowWrites).toBeGreaterThan(0);
    expect(release.stderr).not.toContain("opened lease/slow");
    for (const name of ["a", "b"]) await expectOpen(bed, "lease", name);
    expect(bed.judge.leaders.filter((who) => who !== "slow")).toEqual([]);
  });

  test("R5: admission denies one eviction, and the advice covers only that lock", async ({ bed, onTestFinished }) => {
    const node = await bed.workloads.node();
    const [free, kept] = [await operator(bed, "free", [node, undefined]), await deployment(bed, [node, undefined])];
    await heldBy(bed, "kept", kept.pod);
    kubelet(bed, free, kept);
    const options = await through(bed, onTestFinished, (call) =>
      isEviction(call) && call.url.pathname.includes(nameOf(kept.pod))
        ? answer(call, 400, 'admission webhook "guard" denied the request: not today')
        : call.relay(),
    );
    const run = await bed.run(`release ${workloadOf(free.owner)} ${workloadOf(kept.owner)} --evict`, options);
    expect(exits(4, run)).toMatch(/could not release 1 of the 2 locks: lease\/kept\n.*not today/);
    await expectHandover(bed, "first", "second");
    expect(advisedBy(run)).toEqual([expect.stringMatching(/^kubectl leader release lease\/kept .*--force/)]);
    expect(await evictionsIn(bed)).toEqual([`create pods/${nameOf(free.pod)}/eviction`]);
  });
});

describe.concurrent("a passing failure", () => {
  test.for([
    ["for a moment", 1500, 0],
    ["for good", Number.POSITIVE_INFINITY, 1],
  ] as const)("R2: of a Pod's lookup, %s, selects nothing", async ([, lastsMs, code], { bed, onTestFinished }) => {
    const [here, there] = [await deployment(bed), await deployment(bed)];
    await heldBy(bed, "a", here.pod);
    await heldBy(bed, "b", there.pod);
    kubelet(bed, here);
    let sinceMs: number | undefined;
    const options = await through(bed, onTestFinished, (call) => {
      if (!call.url.href.includes(nameOf(there.pod))) return call.relay();
      sinceMs ??= performance.now();
      return performance.now() - sinceMs < lastsMs ? answer(call, 503, "etcd is away") : call.relay();
    });
    exits(code, await bed.run(`release a b --node ${here.pod.spec.nodeName} --evict --wait=false`, options));
    expect(sinceMs).toBeDefined();
    expect(await evictionsIn(bed)).toEqual([`create pods/${nameOf(here.pod)}/eviction`]);
    await expectOpen(bed, "lease", "a");
    expect((await bed.writes()).join()).not.toContain("leases/b");
  });

  test("R7: of our rights, as a server restarts, ends neither a release nor ls -w", async ({ bed, onTestFinished }) => {
    await operator(bed, "op");
    let untilMs = 0;
    let denials = 0;
    const streams = [];
    const options = await through(bed, onTestFinished, (call) => {
      if (call.url.searchParams.has("watch")) streams.push(call.response);
      if (performance.now() > untilMs) return call.relay();
      denials++;
      return answer(call, 403, 'leases is forbidden: User "u" cannot get resource "leases" in API group ""');
    });
    const watch = bed.spawn("ls -w", options);
    await watch.printed(/Held/);
    const release = bed.spawn("release op --force", options);
    await fenced(bed, release, "Lease", "op");
    untilMs = performance.now() + 3000;
    for (const stream of streams) stream.destroy();
    exits(0, await release.finished());
    expect(denials).toBeGreaterThan(0);
    await expectHandover(bed, "first", "second");
    const [successor] = (await holderOf(bed, "op")).split("_");
    await watch.printed(new RegExp(`Held +${successor}`));
  });

  test("R14: is a 429 that names no budget, and the eviction is asked for again", async ({ bed, onTestFinished }) => {
    const app = await operator(bed, "op");
    kubelet(bed, app);
    let asked = 0;
    const options = await through(bed, onTestFinished, (call) =>
      isEviction(call) && ++asked <= 4 ? answer(call, 429, "Too many requests, please try again later.") : call.relay(),
    );
    exits(0, await bed.run("release op --evict", options));
    await expectHandover(bed, "first", "second");
  });

  test("R14: is not the 500 for two budgets, and the advice gets round them", async ({ bed }) => {
    const { owner } = await operator(bed, "op");
    await bed.workloads.disruptionBudget(owner, 1);
    await bed.workloads.disruptionBudget(owner, 1);
    const run = await bed.run("release op --evict");
    expect(exits(3, run)).toContain("more than one PodDisruptionBudget");
    await followAdvice(bed, run, /leader release/);
    await expectHandover(bed, "first", "second");
  });
});

/** Leaves the fence of a killed `--node` on `op`, whose leader has stopped. */
async function killedAtFence(bed, pod) {
  const leader = await bed.leader("first", "op", { pod });
  const killed = bed.spawn(`release --node ${pod.spec.nodeName} --force --wait=false --grace=60s`);
  await fenced(bed, killed, "Lease", "op");
  await killed.kill();
  await leader.kill();
}

describe.concurrent("R3: a killed run goes on from its own fences", () => {
  test.for(["release op", "release --node NODE"])(
    "%s, where the Pod has a for-life lock too",
    async (words, { bed }) => {
      const { pod } = await deployment(bed);
      await heldBy(bed, "op", pod);
      await bed.locks.forLife("life", pod);
      const command = `${words.replace("NODE", pod.spec.nodeName)} --evict --wait=false`;
      const killed = bed.spawn(command);
      await fenced(bed, killed, "ConfigMap", "life");
      await killed.until("the eviction", async () => (await evictionsIn(bed)).length > 0);
      await killed.kill();
      await bed.workloads.endPod(pod);
      exits(0, await bed.run(command));
      await expectOpen(bed, "lease", "op");
      expect(await bed.locks.get("ConfigMap", "life")).toBeUndefined();
    },
  );

  test("--node, where a StatefulSet's Pod is back under its name on another Node", async ({ bed }) => {
    const pod = await bed.workloads.pod({ name: "db-0" });
    const command = `release --node ${pod.spec.nodeName} --force --wait=false`;
    await killedAtFence(bed, pod);
    await bed.api.delete(await bed.workloads.endPod(pod));
    await bed.workloads.pod({ name: "db-0" });
    expect(exits(0, await bed.run(command))).toContain("lease/op released");
    await expectOpen(bed, "lease", "op");
  });
});

describe.concurrent("--node goes on from a killed run's fence", () => {
  test("although the Node has been deleted", async ({ bed }) => {
    const node = await bed.workloads.node();
    await killedAtFence(bed, await bed.workloads.pod({ node }));
    await bed.api.delete(node);
    exits(0, await bed.run(`release --node ${nameOf(node)} --force --wait=false`));
    await expectOpen(bed, "lease", "op");
  });

  test("with --evict too, although its holder now has a namesake", async ({ bed, elsewhere }) => {
    const name = `${bed.namespace}-0`;
    const pod = await bed.workloads.pod({ name });
    await killedAtFence(bed, pod);
    await bed.api.delete(pod);
    await Promise.all([bed.workloads.pod({ name }), elsewhere.workloads.pod({ name })]);
    exits(0, await bed.run(`release --node ${pod.spec.nodeName} --evict --force --wait=false`));
    await expectOpen(bed, "lease", "op");
    expect([...(await evictionsIn(bed)), ...(await evictionsIn(elsewhere))]).toEqual([]);
  });
});

describe.concurrent("who could take over", () => {
  async function withLostStandby(bed) {
    const app = await deployment(bed, [undefined, await bed.workloads.node({ ready: false })]);
    await heldBy(bed, "op", app.pod);
    return app;
  }

  test("R4: not a Pod on a Node that is not Ready, in release and in describe alike", async ({ bed }) => {
    const { pods } = await withLostStandby(bed);
    const cause = /has no standby: pod \S+ is on node \S+, which is not Ready/;
    expect(exits(0, await bed.run("release op --evict --dry-run"))).toMatch(cause);
    expect(await refused(bed, `release op --evict --to ${nameOf(pods[1])}`)).toContain("which is not Ready");
    expect(exits(0, await bed.run("describe op"))).toMatch(/^Standbys: +<none>/m);
  });

  test("R6: nobody, so --node is refused before any write", async ({ bed }) => {
    await bed.workloads.node();
    const { pod } = await operator(bed, "op", [undefined]);
    const refusal = await refused(bed, `release --node ${pod.spec.nodeName} --force`);
    expect(refusal).toMatch(/has no standby.*\n.*kubectl cordon .*\n.*kubectl leader release .*--evict/);
    expect(bed.judge.leaders).toEqual(["first"]);
  });

  test("R9: a second Node or a misspelt one is an error", async ({ bed }) => {
    const { pod } = await deployment(bed);
    await bed.locks.lease("free", { holder: "" });
    const node = pod.spec.nodeName;
    for (const [words, cause] of [
      [`--node ${node} --node other`, /--node/],
      [`--node ${node}x`, /node .*x.* not found|no node/i],
      [`free --node ${node}x`, /node .*x.* not found|no node/i],
    ] as const) {
      const run = await bed.run(`release ${words}`);
      expect(run.code, words).not.toBe(0);
      expect(run.stderr).toMatch(cause);
    }
  });

  test("R13: nobody, so a release that was waited for does not exit 0", async ({ bed }) => {
    const { pod } = await deployment(bed, [await bed.workloads.node({ ready: false })]);
    await heldBy(bed, "op", pod);
    const run = await bed.run("release op --assume-stopped --successor-timeout=2s");
    expect(exits(4, run)).toContain("nobody is competing");
    expect(advisedBy(run)).toEqual([expect.stringContaining(`delete pod/${nameOf(pod)}`)]);
  });
});

describe.concurrent("the answer", () => {
  test("R8: for a Terminating leader on a lost Node that still renews is --force", async ({ bed }) => {
    const { pod } = await operator(bed, "op", [await bed.workloads.node({ ready: false }), undefined]);
    await bed.api.delete(pod, 30);
    const offered = (await described(bed, "op")).locks[0].advice.map(({ command }) => command).join();
    expect(offered).toMatch(/--force/);
    expect(offered).not.toMatch(/--evict/);
    expect(await refused(bed, "release op --evict --dry-run")).toContain("--force");
    await followAdvice(bed, await bed.run("release op --evict"), /--force/);
    await expectHandover(bed, "first", "second");
  });

  test("R10: has true cells that fit the terminal, and no warning of the runtime", async ({ bed }) => {
    const node = await bed.workloads.node();
    const [free, kept] = [await deployment(bed, [node, undefined]), await deployment(bed, [node, undefined])];
    await bed.workloads.disruptionBudget(kept.owner, 0);
    await heldBy(bed, "kept", kept.pod);
    for (let index = 0; index < 12; index++) await heldBy(bed, `a-lock-with-a-rather-long-name-${index}`, free.pod);
    kubelet(bed, free);
    const options = { terminal: true, columns: 80, executable: "bin/kubectl-leader", env: { NO_COLOR: "1" } };
    const output = exits(4, await bed.run(`release --node ${nameOf(node)} --evict --yes --wait=false`, options));
    const rows = output.split(/\r?\n/).filter((line) => line.startsWith("lease/") && / {2}/.test(line));
    expect(rows).toHaveLength(13);
    for (const row of rows) expect(row.trimEnd().length, row).toBeLessThanOrEqual(80);
    expect(rows.find((row) => row.startsWith("lease/kept"))).not.toContain("<none>");
    expect(output).not.toContain("Warning");
  });

  test("R11: leaves out a lock that an earlier rename left behind", async ({ bed }) => {
    const app = await operator(bed, "op");
    const gone = await bed.workloads.deletedPod({ owner: app.owner }, 3000);
    await bed.locks.lease("former", { holder: identityOf(gone), renewedSecondsAgo: 3000, writtenSecondsAgo: 3000 });
    kubelet(bed, app);
    const run = await bed.run(`release ${workloadOf(app.owner)} --evict`);
    expect(exits(0, run)).toMatch(/lease\/former is left out.*\n.*kubectl leader prune/);
    expect((await bed.writes()).join()).not.toContain("former");
    await expectHandover(bed, "first", "second");
  });

  test("R12: is no advice for a healthy lock, and an eviction for a leader that hangs", async ({ bed }) => {
    const [healthy, hung] = [await deployment(bed), await deployment(bed)];
    await heldBy(bed, "healthy", healthy.pod);
    expect((await described(bed, "healthy")).locks[0].advice).toEqual([]);
    await bed.locks.lease("hung", { holder: identityOf(hung.pod), durationSeconds: 2 });
    kubelet(bed, hung);
    const { argv } = await until("advice", async () => {
      const { locks, findings } = await described(bed, "hung");
      return [...findings, ...locks].flatMap(({ advice }) => advice)[0];
    });
    expect(argv.join(" ")).toMatch(/^kubectl leader release lease\/hung .*--evict/);
    exits(0, await bed.run([...argv.slice(2), "--wait=false"]));
    expect(await evictionsIn(bed)).toEqual([`create pods/${nameOf(hung.pod)}/eviction`]);
    await expectOpen(bed, "lease", "hung");
  });

  test("stays in an Event: who released the lock, how, from whom and to whom", async ({ bed }) => {
    const app = await operator(bed, "op");
    exits(0, await bed.run("release op --force"));
    const { message } = (await bed.api.list("Event", bed.namespace)).find(({ reason }) => reason === "Released");
    const [first, second] = app.pods.map(nameOf);
    expect(message).toMatch(new RegExp(`by \\S+: release --force, from pod ${first}, proved .*pod ${second} leads`));
  });
});
