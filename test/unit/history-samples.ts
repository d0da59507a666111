/** Histories and lookups for the tests of the pure steps. */

import { readLock } from "../../src/lock/lock.ts";
import { blankHistory } from "../../src/safety/ledger.ts";
import { NOW_MS, pod, timeAt } from "./lock-samples.ts";

export const RULES = { command: "release", runId: "run1", assumeStopped: false, graceMs: 0, shortWatchMs: 10_000 };

export const idNamed = (name, style = "lease") => ({
  kind: style === "lease" ? "lease" : "configmap",
  namespace: "shop",
  name,
  style,
});

export const lockNamed = (name, style, ...objects) => readLock(idNamed(name, style), objects);

export const lockOf = (style, ...objects) => lockNamed("orders", style, ...objects);

export const historyOf = (lock, { rules = {}, ...fields } = {}) => ({
  ...blankHistory(lock, { ...RULES, ...rules }),
  durationS: 15,
  ...fields,
});

/** The holder of the sample locks, certain to be in the sample Pod. */
export const leader = (fields = {}) => ({
  identity: "web-0",
  since: timeAt(0),
  pods: [{ namespace: "shop", name: "web-0", uid: "pod-uid", containers: ["app#0"] }],
  ...fields,
});

export const lookupOf = (current, fields = {}) => ({
  history: () => ({ current, departed: [] }),
  podsIn: () => (current ? [current] : []),
  isNodeReady: () => true,
  lastHeardMs: () => undefined,
  competesAgain: () => false,
  trace: () => ({ kind: "unknown" }),
  holder: (_, identity) => ({ identity, pod: current ? { kind: "found", pod: current } : { kind: "unseen" } }),
  ...fields,
});

export const momentOf = (pods) => ({ nowMs: 0, serverNowMs: NOW_MS, pods });

export const WORKLOAD = { kind: "deployment", namespace: "shop", name: "web" };

export const rolloutOf = (fields = {}) => ({
  workload: WORKLOAD,
  oldRevisions: ["1"],
  oldPods: ["web-0"],
  reversed: false,
  ...fields,
});

/** The sample holder's Pod, and one of the next revision. */
export const oldPod = (fields = {}) => pod({ workload: WORKLOAD, ...fields });
export const newPod = (fields = {}) => oldPod({ name: "web-1", uid: "new-uid", revision: "2", ...fields });

/** A cluster with these Pods, in which a holder has its Pod's name. */
export function clusterOf(...pods) {
  const named = (name) => pods.find((it) => it.name === name);
  return lookupOf(undefined, {
    history: ({ name }) => ({ current: named(name), departed: [] }),
    podsIn: (namespaces) => pods.filter(({ namespace }) => namespaces.includes(namespace)),
    holder: (lock, identity) => lookupOf(named(identity)).holder(lock, identity),
  });
}

export const factsOf = (histories, fields = {}) => ({
  ...momentOf(clusterOf()),
  deadlineMs: 600_000,
  latestDeadlineMs: 600_000,
  history: ({ name }) => histories.find(({ lock }) => lock.name === name),
  evictions: new Map(),
  policyInForce: true,
  upgrade: { state: "none" },
  ...fields,
});
