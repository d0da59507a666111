/** A watcher that is killed for good, or removed, beside no watcher at all. */

import { describe, expect } from "vitest";
import { writeKubeconfig } from "../bed/access.ts";
import { evictLeader, installWatcher } from "../bed/nodes/watcher.ts";
import { startProxy } from "../bed/proxy.ts";
import { until } from "../bed/wait.ts";
import { accountFor, applyAll, gatesIn, installGatePolicy, untilAtRest } from "../bed/watcher.ts";
import { exits } from "../e2e/checks.ts";
import { NEW, OLD, test } from "../nodes/fixture.ts";
import { both, expectNoWorse, untilLeads } from "./compare.ts";

const V1 = { ...OLD, stopDelaySeconds: 4 };
const KEPT = { ...OLD, version: "v2" };
const isFirst = ({ gate, first }) => gate?.revision === first?.revision;

/** Each is a write of the watcher. One that is marked comes before the upgrade. */
const STEPS = {
  "before: the gate is stored": ({ gate }) => gate?.stage === "setting",
  "before: it is open": ({ gate }) => gate?.stage === "open",
  "before: it shares the lock": ({ gate }) => gate?.shared,
  "it has listed a new Pod": ({ gate, first }) => gate?.pods.some(({ revision }) => revision !== first.revision),
  "it is closing": ({ gate }) => gate?.stage === "closing",
  "it has opened the lock": ({ method, url }) => method === "PATCH" && url.pathname.includes("/leases/"),
  "it has admitted the new Pods": (write) => write.gate && !isFirst(write),
  "it shares the lock again": (write) => write.gate?.shared && !isFirst(write),
};

describe.concurrent("a kept lock goes no worse than plain, with a watcher that dies once", () => {
  test.for(Object.keys(STEPS))("%s", async (step, { bed, elsewhere, annotate, onTestFinished }) => {
    const beds = [bed, elsewhere];
    await Promise.all([both(beds, (it) => it.deploy(V1)), installGatePolicy(bed)]);
    let first: unknown;
    const proxy = await startProxy(bed.cluster, async (call) => {
      const text = call.url.pathname.includes("serviceaccounts") && call.body && JSON.parse(call.body).metadata;
      const gate = text ? JSON.parse(text.annotations["kubectl-leader/gate"]) : undefined;
      first ??= gate;
      const reply = await call.forward();
      if (reply.statusCode < 300 && STEPS[step]({ ...call, first, gate })) await watcher.kill();
      await call.relay(reply);
    });
    onTestFinished(proxy.close);
    const { token } = await accountFor(bed, "watch");
    const kubeconfig = writeKubeconfig(proxy.cluster, { token, namespace: bed.namespace });
    // A gate that does not share its lock yet must not wait for the usual lapse.
    const lapse = step.startsWith("before") && !step.includes("shares") ? "" : "--lapse 30s";
    const watcher = bed.spawn(`migrate --watch ${lapse} --tls-server-name=kubernetes`, { kubeconfig });
    await (step.startsWith("before") ? watcher.finished() : untilAtRest(bed, "old"));

    await both(beds, (it) => it.apply(KEPT));
    await both(beds, (it) => untilLeads(it.judge, "v2"));
    expect((await watcher.finished()).code).toBe(null);
    await both(beds, (it) => it.rolledOut(KEPT));
    await both(beds, async (it) => {
      await evictLeader(it);
      await it.judge.term(it.judge.terms.length + 1);
    });
    await expectNoWorse(beds, annotate, { jitter: 2 * 4.4 });
    const [{ deadline }] = await gatesIn(bed);
    if (deadline) await until("the lapse", async () => /has lapsed/.test((await bed.run("check")).stdout));
  });
});

test.concurrent("once its manifest is removed, a rename goes on without it", async ({ bed }) => {
  await bed.deploy(OLD);
  const manifest = await installWatcher(bed, "--lapse 20s");
  await untilAtRest(bed, "old");
  await applyAll(bed, manifest, "delete");
  await until("the lapse", async () => /has lapsed/.test((await bed.run("check")).stdout));
  await bed.apply(NEW);
  await untilLeads(bed.judge, "v2", 60_000);
  exits(0, await bed.kubectl("delete serviceaccounts --selector=kubectl-leader/gate"));
  expect(await gatesIn(bed)).toEqual([]);
});
