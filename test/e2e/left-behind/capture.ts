/**
 * Records the locks that a migration leaves if it is killed after each of its writes, and prints them as a fixture.
 *
 *     KUBECTL_LEADER_TEST_PLUGIN=FILE npx tsx test/e2e/left-behind/capture.ts lease|configmap+lease|for-life
 */

import { writeKubeconfig } from "../../bed/access.ts";
import type { Json } from "../../bed/api.ts";
import { startControlPlane } from "../../bed/control-plane.ts";
import type { Style } from "../../bed/elector.ts";
import { MARKER_ANNOTATION } from "../../bed/locks.ts";
import { startProxy } from "../../bed/proxy.ts";
import { Sandbox } from "../../bed/sandbox.ts";
import { holderPod, migration, namesOf, type Remains, type Step } from "./remains.ts";

const style = process.argv[2] ?? "lease";
const plane = await startControlPlane();
const bed = await Sandbox.create(plane.cluster);
const pod = await holderPod(bed);
const timings = { leaseSeconds: 2, renewSeconds: 1.5, retrySeconds: 0.5 };
const leader = await (style === "for-life"
  ? bed.leaderForLife("old", "old", pod)
  : bed.leader("old", "old", { pod, timings, style: style as Style }));

async function locks(): Promise<Json[]> {
  const found = [bed.locks.get("ConfigMap", "old"), bed.locks.get("Lease", "old"), bed.locks.get("Lease", "new")];
  return (await Promise.all(found)).filter(Boolean).map(({ kind, metadata, spec }) => {
    const { name, labels, annotations, ownerReferences } = metadata;
    return { kind, metadata: { name, labels, annotations, ownerReferences }, spec };
  });
}

async function podState(): Promise<Step["pod"]> {
  const { metadata, status } = await bed.api.get(pod);
  if (status.phase !== "Running") return "ended";
  return metadata.deletionTimestamp ? "terminating" : "running";
}

const roleOf = ({ metadata }: Json) => JSON.parse(metadata.annotations?.[MARKER_ANNOTATION] ?? "{}").role ?? "plain";
const steps: Step[] = [];

// The plugin hears of a write only once it is on record here, as if it had been killed in between.
const proxy = await startProxy(plane.cluster, async ({ method, url, forward, relay }) => {
  const reply = await forward();
  if (method !== "GET" && /\/(leases|configmaps)/.test(url.pathname)) {
    const objects = await locks();
    const roles = objects.map(roleOf).join(" ");
    if (roles !== steps.at(-1)?.roles)
      steps.push({ roles, at: new Date().toISOString(), pod: await podState(), objects });
  }
  await relay(reply);
});

const kubeconfig = writeKubeconfig(proxy.cluster, { namespace: bed.namespace });
const plugin = bed.spawn(migration(style), { kubeconfig });
if (style === "for-life") {
  await plugin.printed(/^waiting for .*stopped/m);
  await leader.kill();
  await bed.workloads.endPod(pod);
}
const { code, stderr } = await plugin.finished();
proxy.close();
await bed.close();
await plane.stop();
if (code !== 0) throw new Error(stderr);

const remains: Remains = { style, names: namesOf(pod), podStarted: pod.status.startTime, steps };
console.log(JSON.stringify(remains));
