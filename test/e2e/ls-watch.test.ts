import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, inject } from "vitest";
import { writeKubeconfig } from "../bed/access.ts";
import { startControlPlane } from "../bed/control-plane.ts";
import { identityOf } from "../bed/locks.ts";
import { startProxy } from "../bed/proxy.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { test } from "./fixture.ts";

const changesOf = ({ stdout }) =>
  stdout
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
const saw = (watch, wanted) =>
  watch.until(JSON.stringify(wanted), () =>
    changesOf(watch).find((change) => Object.entries(wanted).every(([key, value]) => change[key] === value)),
  );

describe.concurrent("ls -w", () => {
  test.for(["lease", "configmap+lease"])(
    "tells a failover of a %s from a restart, and skips renewals",
    async (style, { bed }) => {
      const [a, b] = [await bed.workloads.pod(), await bed.workloads.pod()];
      const first = await bed.leader("a", "op", { pod: a, style });
      const second = await bed.elector("b", "op", { pod: b, style });
      const [watch, table] = [bed.spawn("ls -w -o json"), bed.spawn("ls -w")];
      await Promise.all([saw(watch, { change: "listed" }), table.printed(/Held/)]);
      await sleep(3000);
      expect(changesOf(watch)).toHaveLength(1);

      await first.kill();
      expect(await saw(watch, { change: "failover" })).toMatchObject({
        style,
        holder: { pod: { name: b.metadata.name } },
        previousHolder: { pod: { name: a.metadata.name } },
      });
      await second.kill();
      await bed.leader("b again", "op", { pod: b, style });
      await saw(watch, { change: "restarted" });
      await table.printed(new RegExp(`^TIME +NAME.*failover from pod ${a.metadata.name}.*the same pod restarted`, "s"));
      expect(changesOf(watch).filter((change) => change.style !== style)).toEqual([]);
    },
  );

  test("reports an expiry, a holder's end and a deletion", async ({ bed }) => {
    const pod = await bed.workloads.pod();
    const long = await bed.locks.lease("long", { holder: identityOf(pod), durationSeconds: 3600 });
    const watch = bed.spawn("ls -w -o json");
    await saw(watch, { name: "long", state: "Held" });
    await bed.locks.lease("short", { holder: "vm", durationSeconds: 4 });
    await saw(watch, { name: "short", state: "Expired" });
    await bed.workloads.endPod(pod);
    await saw(watch, { name: "long", state: "Stuck", previousState: "Held" });
    await bed.api.delete(long);
    await saw(watch, { name: "long", change: "deleted" });
  });

  test("goes on after 410 Gone", async ({ bed, onTestFinished }) => {
    let expiries = 0;
    const proxy = await startProxy(bed.cluster, async ({ url, relay, response }) => {
      if (!url.searchParams.has("watch") || !url.pathname.endsWith("leases") || expiries++ > 0) return relay();
      await bed.locks.lease("missed", { holder: "" });
      response.end(`${JSON.stringify({ type: "ERROR", object: { code: 410, message: "too old" } })}\n`);
    });
    onTestFinished(proxy.close);
    const kubeconfig = writeKubeconfig(proxy.cluster, { namespace: bed.namespace });
    const watch = bed.spawn("ls -w -o json", { kubeconfig });
    await saw(watch, { name: "missed", change: "added" });
    await bed.locks.lease("later", { holder: "" });
    await saw(watch, { name: "later", change: "added" });
  });

  test("goes on across a restart of the API server", async ({ onTestFinished }) => {
    const plane = await startControlPlane({ version: inject("cluster").version });
    const bed = await Sandbox.create(plane.cluster);
    onTestFinished(() => bed.close().then(plane.stop));
    const before = await bed.leader("before", "op");
    const watch = bed.spawn("ls -w -o json");
    await saw(watch, { state: "Held" });

    await plane.stopApiServer();
    await before.kill();
    await watch.printed(/no news until the server is back/);
    await plane.startApiServer();
    await bed.leader("after", "op");
    const { holder } = await saw(watch, { change: "failover" });
    expect(holder.identity).toBe((await bed.locks.record("Lease", "op")).holderIdentity);
  });
});
