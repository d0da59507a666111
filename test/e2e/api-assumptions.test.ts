/** What `src/kube/` takes for granted about the API server, each tried through that layer. See docs/dev/safety.md. */

import { describe, expect } from "vitest";
import { connect } from "../../src/kube/connection/connect.ts";
import { clusterOver } from "../../src/kube/http-cluster.ts";
import { isMeantToRun } from "../../src/lock/pod.ts";
import { until } from "../bed/wait.ts";
import { test as base } from "./fixture.ts";

const test = base.extend({
  async transport({ bed }, use) {
    const { transport } = await connect({ kubeconfig: bed.kubeconfig });
    await use(transport);
    transport.close();
  },
  cluster: ({ transport }, use) => use(clusterOver(transport)),
});

const withQuery = (request, query) => ({ ...request, query: { ...request.query, ...query } });
const placeOf = ({ metadata: { namespace, name } }) => ({ namespace, name });
const CONFLICT = { trouble: "conflict" };
const edit = { annotations: { written: "yes" } };

async function leaseIn(bed) {
  const lease = await bed.locks.lease("op", { holder: "a" });
  const { uid, resourceVersion } = lease.metadata;
  return { lease, uid, resourceVersion, ref: { kind: "lease", ...placeOf(lease) } };
}

describe.concurrent("paging", () => {
  test("every page comes from the snapshot of the first", async ({ bed, transport }) => {
    const [, second] = await Promise.all(["a", "b", "c"].map((name) => bed.locks.lease(name, { holder: "x" })));
    let pages = 0;
    const send = async (request) => {
      if (request.query?.limit && ++pages === 2) {
        await bed.api.delete(second);
        await bed.locks.lease("d", { holder: "x" });
      }
      return transport.send(withQuery(request, { limit: "1" }));
    };
    const { items } = await clusterOver({ send }).list("lease", { namespace: bed.namespace });
    expect(items.map(({ name }) => name)).toEqual(["a", "b", "c"]);
    expect(pages).toBe(3);
  });
});

describe.concurrent("a watch", () => {
  test("goes on from a bookmark, which is no change to any object", async ({ bed, transport, cluster }) => {
    const { lease } = await leaseIn(bed);
    const query = { namespace: bed.namespace, name: "op" };
    const { resourceVersion: listed } = await cluster.list("lease", query);
    const [sent, seen] = [[], []];
    // The server sends a bookmark shortly before a watch's time is up.
    const stream = (request, onEvent, signal) =>
      transport.stream(
        withQuery(request, { timeoutSeconds: "4" }),
        (event) => onEvent(event, sent.push(event)),
        signal,
      );
    const brief = clusterOver({ send: (request) => transport.send(request), stream });
    const watch = (resourceVersion) =>
      brief.watch("lease", query, {
        resourceVersion,
        onEvent: (event) => seen.push(event),
        signal: AbortSignal.any([]),
      });

    await bed.locks.lease("other", { holder: "b" });
    const marked = await until("a bookmark", async () => {
      const version = await watch(listed);
      return version !== listed && version;
    });
    expect(sent.at(-1)).toMatchObject({ type: "BOOKMARK", object: { metadata: { resourceVersion: marked } } });
    expect(seen).toEqual([]);

    await bed.api.delete(lease);
    await watch(marked);
    expect(seen).toMatchObject([{ deleted: true, item: { name: "op", spec: { holderIdentity: "a" } } }]);
  });
});

describe.concurrent("a conditional write fails", () => {
  test("on an object that has changed", async ({ bed, cluster }) => {
    const { lease, ref, uid, resourceVersion } = await leaseIn(bed);
    const renewed = await bed.api.patch(lease, { spec: { holderIdentity: "b" } });
    await expect(cluster.write({ verb: "patch", ref, resourceVersion, edit })).rejects.toMatchObject(CONFLICT);
    await expect(cluster.write({ verb: "delete", ref, resourceVersion, uid })).rejects.toMatchObject(CONFLICT);
    await expect(cluster.write({ verb: "create", ref, edit })).rejects.toMatchObject(CONFLICT);
    expect(await bed.api.get(lease)).toEqual(renewed);
  });

  test("on one that has gone, and on its namesake", async ({ bed, cluster }) => {
    const { lease, ref, uid, resourceVersion } = await leaseIn(bed);
    await bed.api.delete(lease);
    await expect(cluster.write({ verb: "patch", ref, resourceVersion, edit })).rejects.toMatchObject(CONFLICT);
    const again = await leaseIn(bed);
    const deletion = { verb: "delete", ref, resourceVersion: again.resourceVersion, uid };
    await expect(cluster.write(deletion)).rejects.toMatchObject(CONFLICT);
    expect(await bed.api.get(lease)).toEqual(again.lease);
  });
});

describe.concurrent("an eviction", () => {
  const isEvicted = async (bed, pod) => (await bed.api.get(pod)).metadata.deletionTimestamp !== undefined;

  test("spares a namesake of the Pod, and a dry run spares the Pod", async ({ bed, cluster }) => {
    const created = await bed.workloads.pod();
    const pod = await cluster.get("pod", placeOf(created));
    expect(await cluster.evict({ ...pod, uid: "an-earlier-pod" })).toBeUndefined();
    expect(await cluster.evict(pod, true)).toBeUndefined();
    expect(await isEvicted(bed, created)).toBe(false);
    await cluster.evict(pod);
    expect(await isEvicted(bed, created)).toBe(true);
  });

  test("that a budget refuses says so, even in a dry run", async ({ bed, cluster }) => {
    const owner = await bed.workloads.replicaSet();
    const created = await bed.workloads.pod({ owner });
    await bed.workloads.disruptionBudget(owner, 0);
    const pod = await cluster.get("pod", placeOf(created));
    for (const dryRun of [true, false]) expect(await cluster.evict(pod, dryRun)).toMatch(/disruption budget/);
    expect(await isEvicted(bed, created)).toBe(false);
  });
});

test.concurrent("a dry run is checked, and stores nothing", async ({ bed, cluster }) => {
  const { lease, ref, uid, resourceVersion } = await leaseIn(bed);
  await cluster.write({ verb: "patch", ref, resourceVersion, edit }, true);
  await cluster.write({ verb: "delete", ref, resourceVersion, uid }, true);
  await cluster.write({ verb: "create", ref: { ...ref, name: "new" }, edit }, true);
  await expect(cluster.write({ verb: "create", ref, edit }, true)).rejects.toMatchObject(CONFLICT);
  expect(await bed.api.list("Lease", bed.namespace)).toMatchObject([{ metadata: lease.metadata }]);
});

describe.concurrent("a Table's row agrees with the whole object", () => {
  const ports = [{ port: 80 }];
  test.for([
    ["ConfigMap", {}, false],
    ["ConfigMap", { data: { a: "" } }, true],
    ["ConfigMap", { binaryData: { a: "AA==" } }, true],
    ["Endpoints", {}, false],
    ["Endpoints", { subsets: [{ addresses: [{ ip: "10.1.0.1" }], ports }] }, true],
    ["Endpoints", { subsets: [{ notReadyAddresses: [{ ip: "10.1.0.1" }], ports }] }, true],
  ])("of a %s with %j", async ([kind, content, holdsData], { bed, cluster }) => {
    const place = placeOf(await bed.locks.annotated(kind, "op", { holderIdentity: "a" }, { content }));
    const whole = await cluster.get(kind.toLowerCase(), place);
    expect(whole.holdsData).toBe(holdsData);
    expect((await cluster.list(kind.toLowerCase(), place)).items).toEqual([
      { ...whole, data: undefined, addresses: undefined },
    ]);
  });

  test("of a Pod and a Node", async ({ bed, cluster }) => {
    const { workloads, api } = bed;
    const [node, lost] = [await workloads.node(), await workloads.node({ ready: false })];
    await api.patch(node, { spec: { unschedulable: true } });
    const [running, ended, leaving] = await Promise.all([1, 2, 3].map(() => workloads.pod({ node })));
    await workloads.endPod(ended);
    await api.delete(leaving, 3600);

    const { pods, nodes } = await cluster.prefetch(bed.namespace, AbortSignal.any([]));
    const whole = await cluster.get("pod", placeOf(running));
    const outline = { ...whole, containers: [], programs: ["main"], readinessDelayS: undefined, isOutline: true };
    expect(pods.filter(({ phase }) => phase === "Running")).toEqual([outline]);
    expect(pods.filter(isMeantToRun)).toEqual([outline]);
    expect(nodes).toContainEqual({ name: node.metadata.name, ready: true, isCordoned: true });
    expect(nodes).toContainEqual({ name: lost.metadata.name, ready: false, isCordoned: false });
  });
});

test.concurrent("P4: a deletion sets the time by which a Pod must stop, whatever its spec says", async ({
  bed,
  cluster,
}) => {
  const pod = await bed.workloads.pod();
  await bed.api.delete(pod, 600);
  const { graceS, deletionMs, createdMs } = await cluster.get("pod", placeOf(pod));
  expect(graceS).toBe(600);
  expect(deletionMs - createdMs).toBeGreaterThanOrEqual(600_000);
});
