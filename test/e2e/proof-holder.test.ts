/** A name is not a holder: what looks like its Pod, or like the lack of one, may be neither. */

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { minorOf } from "../bed/binaries.ts";
import { startControlPlane } from "../bed/control-plane.ts";
import { USUAL } from "../bed/elector.ts";
import { unique } from "../bed/names.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { exits, expectHandover, refused, row } from "./checks.ts";
import { healthy } from "./diagnosis.ts";
import { test, through } from "./fixture.ts";

describe.concurrent("a holder outside the cluster, whose name fits a Deployment and which renews seldom,", () => {
  // The silence of this lease is longer than the usual --timeout, and a renewal is further off than the short watch.
  const SELDOM = { leaseSeconds: 137, renewSeconds: 25, retrySeconds: 20 };

  async function justRenewed(bed) {
    const owner = await bed.workloads.replicaSet();
    await bed.leader("outside", "op", { hostname: unique(owner.metadata.name), timings: SELDOM });
  }

  test("is not released", async ({ bed }) => {
    await justRenewed(bed);
    const standby = bed.elector("standby", "op", { timings: { ...SELDOM, retrySeconds: 0.5 } });
    const [refusal] = await Promise.all([refused(bed, "release op"), standby]);
    expect(refusal).toMatch(/is not stuck.*renewed/s);
    await expectHandover(bed, "outside");
  });

  test("is Held, and no problem, late between two renewals", async ({ bed }) => {
    await justRenewed(bed);
    await sleep(11_500);
    const [{ state }] = await Promise.all([row(bed, "op"), healthy(bed)]);
    expect(state).toBe("Held");
  });
});

describe.concurrent("--evict lists the candidates and evicts none, when the holder's name is that of", () => {
  /** Runs a command, and ends the Pod as its kubelet would if that is evicted. */
  async function runBeside(bed, args, pod) {
    const plugin = bed.spawn(args);
    const isEvicted = async () => (await bed.api.get(pod)).metadata.deletionTimestamp !== undefined;
    await plugin.until("its end, or an eviction", async () => !plugin.running || (await isEvicted()));
    if (await isEvicted()) await bed.workloads.endPod(pod);
    return plugin.finished();
  }

  test("a Node, and of another tenant's Pod", async ({ bed, elsewhere }) => {
    const name = `${unique("worker")}-0`;
    await bed.workloads.pod({ node: await bed.workloads.node({ name }), spec: { hostNetwork: true } });
    const tenant = await elsewhere.workloads.pod({ name });
    await bed.leader("leader", "op", { hostname: name, timings: USUAL });
    await bed.elector("standby", "op", { timings: { ...USUAL, retrySeconds: 0.2 } });

    const run = await runBeside(bed, "release op --evict", tenant);
    expect([...(await elsewhere.writes()), ...(await bed.writes())]).toEqual([]);
    const refusal = exits(3, run);
    expect(refusal).toContain(elsewhere.namespace);
    expect(refusal).toMatch(new RegExp(`node\\W+${name}`, "i"));
    await expectHandover(bed, "leader");
  });

  test("a Pod beside the lock, and of one in another namespace", async ({ bed, elsewhere }) => {
    const name = `${unique("db")}-0`;
    const namesake = await bed.workloads.pod({ name });
    await bed.leader("old", "old", { pod: await elsewhere.workloads.pod({ name }) });
    exits(0, await bed.run("migrate old new --reserve-only"));
    await bed.elector("new", "new");
    const before = await bed.writes();

    const run = await runBeside(bed, "migrate old new --now --evict", namesake);
    expect([...(await elsewhere.writes()), ...(await bed.writes())]).toEqual(before);
    const refusal = exits(3, run);
    for (const word of [name, bed.namespace, elsewhere.namespace]) expect(refusal).toContain(word);
    await expectHandover(bed, "old");
  });
});

test.concurrent("an owner that a proxy hides from lists and forbids to get is unseen, not gone", async ({
  bed,
  onTestFinished,
}) => {
  const pod = await bed.workloads.pod();
  const { name } = pod.metadata;
  await bed.leaderForLife("owner", "op-lock", pod);
  const options = await through(bed, onTestFinished, ({ url, response, relay }) => {
    if (url.pathname.endsWith(`/pods/${name}`)) {
      const status = { kind: "Status", status: "Failure", reason: "Forbidden", code: 403, message: "access denied" };
      return response.writeHead(403, { "content-type": "application/json" }).end(JSON.stringify(status));
    }
    if (url.pathname.endsWith("/pods")) {
      const terms = [url.searchParams.get("fieldSelector"), `metadata.name!=${name}`];
      url.searchParams.set("fieldSelector", terms.filter(Boolean).join(","));
    }
    return relay();
  });

  const { state } = await row(bed, "op-lock", options);
  await refused(bed, "release op-lock --wait=false", options);
  expect(state).toBe("Unknown");
});

test.concurrent("P7: a Pod is not certain to be the holder if another has its name as hostnameOverride", async ({
  bed: { cluster },
  skip,
  onTestFinished,
}) => {
  skip(minorOf(cluster.version) < 34, "there is no such field");
  const plane = await startControlPlane({ ...cluster, apiServerFlags: ["--feature-gates=HostnameOverride=true"] });
  const bed = await Sandbox.create(plane.cluster);
  onTestFinished(() => bed.close().then(plane.stop));
  const namesake = await bed.workloads.pod({ name: "db-0" });
  await bed.workloads.pod({ spec: { hostnameOverride: "db-0" } });
  await bed.leader("leader", "op", { pod: namesake });
  expect((await row(bed, "op")).holder.certain).toBe(false);
  expect(await refused(bed, "release op --evict --timeout 10s")).toContain("we will not evict on a guess");
});
