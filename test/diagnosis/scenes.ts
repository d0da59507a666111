/** Builds a situation from a report: an app, what its Pods log, and how its containers fare. */

import { expect } from "vitest";
import { type AppShape, createApp, timeAgo } from "../bed/apps.ts";
import { nodeWithLog } from "../bed/log-server.ts";
import { unique } from "../bed/names.ts";
import { codesOf, described } from "../e2e/diagnosis.ts";

export const silentFor = (seconds, holder, more = {}) => ({
  holder,
  renewedSecondsAgo: seconds,
  writtenSecondsAgo: seconds,
  ...more,
});
export const asks = (namespace, lock) =>
  `I0101 00:00:00.0 1 leaderelection.go:257] attempting to acquire leader lease ${namespace}/${lock}...\n`;
export const error = (text) => `E0101 00:00:01.0 1 leaderelection.go:436] ${text}\n`;
export const ELECTS = { containers: [{ name: "main", args: ["--leader-elect"] }] };

/** `log` is asked with the Pod's index, and whether it is the run before. */
export async function appLogging({ bed, onTestFinished }, log, shape: Partial<AppShape> & { replicas?: number } = {}) {
  const { node, close } = await nodeWithLog(bed, (name, _, isPrevious) =>
    log(
      app.pods.findIndex(({ metadata }) => metadata.name === name),
      isPrevious,
    ),
  );
  onTestFinished(close);
  const app = await createApp(bed, { name: "op", nodes: Array(shape.replicas ?? 1).fill(node), ...shape });
  return { ...app, pod: app.pods[0], node };
}

/** An account that may do anything with this namespace's Leases. */
export async function electorAccount(bed) {
  return (await bed.account({ verbs: ["get", "create", "update"], resources: ["leases"] })).name;
}

/** The findings of `check` about this namespace, which must be the same for the cluster, the namespace and the workload. */
export async function verdict(bed, workload) {
  const runs = await Promise.all(["-A", "", workload].map((scope) => bed.run(`check ${scope} --quote -o json`)));
  const [all, here, its] = runs.map(({ stdout }) => JSON.parse(stdout).findings);
  const isOurs = ({ object, quote, message }) =>
    object.namespace === bed.namespace ||
    its.some(
      (it) =>
        it.message.slice(0, 30) === message.slice(0, 30) &&
        it.object.name === object.name &&
        it.quote?.pod === quote?.pod,
    );
  expect(codesOf({ findings: all.filter(isOurs) })).toEqual(codesOf({ findings: here }));
  expect(codesOf({ findings: its })).toEqual(codesOf({ findings: here }));
  expect(codesOf(await described(bed, workload))).toEqual(expect.arrayContaining(codesOf({ findings: its })));
  return its;
}

export function leaderEvent(bed, lock, secondsAgo, message, more = {}) {
  const { apiVersion, kind, metadata } = lock;
  const involvedObject = { apiVersion, kind, namespace: bed.namespace, name: metadata.name };
  const times = { firstTimestamp: timeAgo(secondsAgo), lastTimestamp: timeAgo(secondsAgo) };
  const place = { namespace: bed.namespace, name: unique("event") };
  return bed.api.create({
    kind: "Event",
    metadata: place,
    involvedObject,
    reason: "LeaderElection",
    message,
    ...times,
    ...more,
  });
}
