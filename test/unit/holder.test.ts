import { expect, test } from "vitest";
import { assembleLocks } from "../../src/lock/assemble.ts";
import { locateHolder, placeOf } from "../../src/lock/holder.ts";
import { fitsWorkload, hostnamesOf } from "../../src/lock/identity.ts";
import { forLifeObject, leaseObject, pod, UUID } from "./lock-samples.ts";

const [[timed], [forLife]] = [assembleLocks([leaseObject()]), assembleLocks([forLifeObject()])];

/** Pods `web-0` and StatefulSets `web`, by namespace. Without `visible`, the whole cluster was searched. */
const around = ({ pods = [], workloads = [], visible = undefined, nodes = [] }) => ({
  podsNamed: (name) => pods.map((namespace) => pod({ namespace })).filter((found) => found.name === name),
  searched: (namespace) => visible === undefined || visible.includes(namespace),
  workloadsFitting: (host) =>
    workloads
      .map((namespace) => ({ kind: "statefulset", namespace, name: "web" }))
      .filter((it) => fitsWorkload(host, it)),
  nodesNamed: (host) => nodes.filter(({ name }) => hostnamesOf(name).includes(host)),
});

function locate(lock, identity, cluster) {
  const holder = locateHolder(lock, identity, around(cluster));
  return holder.pod.kind === "unseen" ? holder.pod.why : `${holder.pod.kind} in ${placeOf(holder).namespace}`;
}

test.each([
  [{ pods: ["shop"] }, "found in shop"],
  [{ pods: ["other", "shop"] }, "found in shop"],
  [{ pods: ["other"] }, "found in other"],
  [{ pods: ["other", "third"] }, "ambiguous"],
  [{ pods: ["other"], workloads: ["shop"] }, "ambiguous"],
  [{ workloads: ["other", "shop"] }, "fits in shop"],
  [{ workloads: ["shop"], visible: ["shop"] }, "fits in shop"],
  [{ workloads: ["other"] }, "fits in other"],
  [{ workloads: ["other", "third"] }, "not-a-pod"],
  [{ workloads: ["shop"], nodes: [{ name: "web-0", ready: true }] }, "not-a-pod"],
  [{}, "not-a-pod"],
  [{ visible: [] }, "forbidden"],
  [{ visible: ["shop"] }, "forbidden"],
  [{ workloads: ["shop"], visible: [] }, "forbidden"],
  [{ workloads: ["other"], visible: ["shop"] }, "forbidden"],
  [{ pods: ["other"], visible: ["other"] }, "forbidden"],
])("the holder of a Lease in shop, given %j: %s", (cluster, expected) => {
  expect(locate(timed, `web-0_${UUID}`, cluster)).toBe(expected);
});

test.each([
  [{ pods: ["shop"] }, "found in shop"],
  [{ visible: ["shop"] }, "absent in shop"],
  [{ pods: ["other"] }, "absent in shop"],
  [{ visible: [] }, "forbidden"],
])("the owner of a for-life lock in shop, given %j: %s", (cluster, expected) => {
  expect(locate(forLife, "web-0", cluster)).toBe(expected);
});

test.each([UUID, "1767225600123-4821-disk-csi-example-com", "Not A Host"])("%s is unknown, never gone", (identity) => {
  expect(locate(timed, identity, { pods: ["shop"], workloads: ["shop"] })).toBe("not-a-pod");
});

test.each([
  ["a Pod's", "web-0", [{ name: "node-a", ready: false }], "node-a", false],
  ["a Pod's, unseen", "web-0", [], "node-a", undefined],
  ["a CSI sidecar's", "ip-7-internal", [{ name: "ip-7.internal", ready: true }], "ip-7.internal", true],
])("the Node: %s", (_, identity, nodes, node, nodeReady) => {
  expect(locateHolder(timed, identity, around({ pods: ["shop"], nodes }))).toMatchObject({ node, nodeReady });
});
