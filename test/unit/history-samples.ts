/** Histories and lookups for the tests of `src/plan`. */

import { readLock } from "../../src/lock/lock.ts";
import { blankHistory } from "../../src/plan/history/history.ts";
import { NOW_MS, timeAt } from "./lock-samples.ts";

export const RULES = { command: "release", runId: "run1", assumeStopped: false, graceMs: 0, shortWatchMs: 10_000 };

export const lockOf = (style, ...objects) =>
  readLock({ kind: style === "lease" ? "lease" : "configmap", namespace: "shop", name: "orders", style }, objects);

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
  isNodeReady: () => true,
  trace: () => ({ kind: "unknown" }),
  holder: (_, identity) => ({ identity, pod: current ? { kind: "found", pod: current } : { kind: "unseen" } }),
  ...fields,
});

export const momentOf = (pods) => ({ nowMs: 0, serverNowMs: NOW_MS, pods });
