import { describe, expect } from "vitest";
import { identityOf } from "../bed/locks.ts";
import { unique } from "../bed/names.ts";
import { exits, ls } from "../e2e/checks.ts";
import { test, through } from "../e2e/fixture.ts";

const DAY = 24 * 3600;
const isPodTable = ({ url, response }) => url.pathname.endsWith("/pods") && /Table/.test(response.req.headers.accept);
const ageless = (value) => JSON.parse(JSON.stringify(value).replace(/\b(\d+[smhd])+\b/g, "SPAN"));

/** A lock for each way that a holder can be, named after it. */
async function everyHolder(bed, elsewhere, labels) {
  const { workloads, api } = bed;
  const [owner, node] = [await workloads.replicaSet(), await workloads.node()];
  const pod = async () => workloads.pod({ owner: await workloads.replicaSet(), node });
  const [running, terminating, evicted, crashing] = await Promise.all([pod(), pod(), pod(), pod()]);
  await api.delete(terminating, 3600);
  await workloads.endPod(evicted, { reason: "Evicted" });
  const state = { waiting: { reason: "CrashLoopBackOff" } };
  await api.setStatus(crashing, {
    containerStatuses: [{ ...crashing.status.containerStatuses[0], ready: false, state }],
  });
  const ambiguous = await elsewhere.workloads.pod({ name: unique(owner.metadata.name), node });
  const deleted = await workloads.deletedPod({ owner, node }, 50);
  const missing = { metadata: { name: unique(owner.metadata.name) } };

  const lock = (name, holder, options = {}) =>
    bed.locks.lease(name, {
      holder: identityOf(holder),
      durationSeconds: DAY,
      renewedSecondsAgo: 60,
      metadata: { labels },
      ...options,
    });
  for (const [name, holder] of Object.entries({
    running,
    terminating,
    evicted,
    crashing,
    ambiguous,
    deleted,
    missing,
  })) {
    await lock(name, holder);
  }
  await lock("remote", await elsewhere.workloads.pod({ node }));
  await lock("expired", await pod(), { durationSeconds: 15 });
}

describe.concurrent("a listing's shortcuts", () => {
  test.for([
    ["healthy", 9],
    ["missing", 65],
  ] as const)("change no result, among many %s holders", async ([kind, count], { bed, elsewhere, onTestFinished }) => {
    const key = unique("set");
    await everyHolder(bed, elsewhere, { [key]: "few" });
    const whole = await through(bed, onTestFinished, (call) =>
      isPodTable(call) ? call.response.writeHead(406).end() : call.relay(),
    );
    const json = async (args, options = {}) => ageless(JSON.parse((await bed.run(`${args} -o json`, options)).stdout));
    const look = async (options = {}) => ({
      here: (await json("ls", options)).items.filter(({ name }) => !name.startsWith("extra")),
      everywhere: (await json(`ls -A -l ${key}`, options)).items.filter(({ name }) => !name.startsWith("extra")),
      findings: (await json("check", options)).findings.filter((found) => !JSON.stringify(found).includes("extra")),
      described: await Promise.all(["running", "evicted", "expired"].map((name) => json(`describe ${name}`, options))),
    });

    const few = await look(whole);
    expect(Object.fromEntries(few.here.map(({ name, state }) => [name, state]))).toEqual({
      running: "Held",
      terminating: "Held",
      crashing: "Held",
      ambiguous: "Held",
      remote: "Held",
      evicted: "Stuck",
      deleted: "Stuck",
      missing: "Held",
      expired: "Expired",
    });
    expect(few.findings).not.toEqual([]);
    if (kind === "healthy") expect(await look()).toEqual(few);

    for (let index = 0; index < count; index++) {
      const holder = kind === "healthy" ? identityOf(await bed.workloads.pod()) : unique("extra");
      await bed.locks.lease(`extra-${index}`, {
        holder,
        durationSeconds: DAY,
        metadata: { labels: { [key]: "more" } },
      });
    }
    expect(await look()).toEqual(few);
  });

  test("read no whole Pod for healthy holders", async ({ bed, onTestFinished }) => {
    const pod = await bed.workloads.pod();
    await bed.locks.lease("op", { holder: identityOf(pod), durationSeconds: DAY });
    const forms: boolean[] = [];
    const counted = await through(bed, onTestFinished, (call) => {
      if (call.url.pathname.includes("/pods") && !call.url.search.includes("Failed")) forms.push(isPodTable(call));
      return call.relay();
    });
    expect(await ls(bed, "", counted)).toMatchObject([{ state: "Held", holder: { node: pod.spec.nodeName } }]);
    expect(forms).toEqual([true]);
  });

  test("never take a Pod that is newer than their list for one that has gone", async ({ bed, onTestFinished }) => {
    let begin: (value?: unknown) => void;
    const leads = new Promise((resolve) => {
      begin = resolve;
    }).then(async () => bed.locks.forLife("op-lock", await bed.workloads.pod()));
    const late = await through(bed, onTestFinished, async (call) => {
      await (isPodTable(call) ? call.relay().then(begin) : leads.then(() => call.relay()));
    });
    expect(await ls(bed, "", late)).toMatchObject([{ name: "op-lock", state: "Held" }]);
  });

  test("ask for no right that the listing can do without", async ({ bed }) => {
    await bed.locks.lease("op", { holder: identityOf(await bed.workloads.pod()), durationSeconds: DAY });
    const { kubeconfig } = await bed.account(
      { verbs: ["list"], resources: ["leases", "configmaps", "endpoints"] },
      { verbs: ["get"], resources: ["pods", "nodes"], clusterWide: true },
    );
    const run = await bed.run("ls", { kubeconfig });
    expect(exits(0, run)).toContain("Held");
    expect(run.stderr).toBe("");
  });
});
