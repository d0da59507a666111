/** What a lookup notes of a leader's Pods, and where it must note none. */

import { expect, test } from "vitest";
import { isCertainHolder, podsOfName, podsOfOwner } from "../../src/safety/certainty.ts";
import { guessHolder, withPods } from "../../src/safety/leader.ts";
import { provedByMs } from "../../src/safety/ledger.ts";
import { clusterOf, historyOf, leader, lockOf } from "./history-samples.ts";
import { container, fenced, forLifeObject, leaseObject, marker, NOW_MS, pod } from "./lock-samples.ts";

const held = lockOf("lease", leaseObject());
const forLife = lockOf("for-life", forLifeObject());
const place = { namespace: "shop", name: "web-0" };
const renewal = { serverMs: NOW_MS, holderMs: NOW_MS, isFresh: false };
const ended = pod({ phase: "Failed", containers: [container("app", { state: "terminated" })] });

function lookUp(lock, lookup, seen, { trace = { kind: "certain", place }, ...fields } = {}) {
  return withPods(leader({ pods: [], lookup, ...fields }), historyOf(lock), { trace, seen, serverNowMs: NOW_MS });
}

test.each([
  ["its Pod runs", pod(), undefined, true],
  ["its Pod has ended", ended, undefined, false],
  ["its Pod has ended since we saw it run", ended, true, true],
])("whether we have seen a leader running, if %s", (_, seen, seenRunning, expected) => {
  expect(lookUp(held, { after: "renewal", renewal }, [seen], { seenRunning }).seenRunning).toBe(expected);
});

test("an old renewal by a holder that is only probable gives it no Pod", () => {
  expect(lookUp(held, { after: "renewal", renewal }, [pod()], { trace: { kind: "probable" } }).pods).toEqual([]);
});

test("nor does one under the name of a Pod that has not started", () => {
  const seen = [pod({ containers: [container("app", { state: "waiting" })] })];
  expect(podsOfName({}, renewal, { seen, earlier: [] })).toEqual([]);
});

test("an owner that we do not see is in the lock's namespace, under the holder's name", () => {
  expect(lookUp(forLife, { after: "owner", uid: "gone" }, []).pods).toEqual([
    { ...place, uid: "gone", containers: [] },
  ]);
});

test("a namesake never stands in for an owner whose UID we do not know", () => {
  expect(lookUp(forLife, { after: "owner" }, [pod()]).pods).toEqual([]);
  expect(podsOfOwner(place, undefined, { seen: [pod()], earlier: [] })).toEqual([]);
});

test("a holder whose namesake came after its last renewal is absent from that place", () => {
  const guess = guessHolder(historyOf(held), "web-0", clusterOf(pod({ createdMs: NOW_MS })));
  expect(guess.pod).toEqual({ kind: "absent", place });
});

test.each([
  ["a Pod with a generated name", { kind: "found", pod: pod({ hasGeneratedName: true }) }, true],
  ["a Pod that we cannot see", { kind: "unseen" }, false],
])("whether a glance that has not searched is certain of %s", (_, found, isCertain) => {
  expect(isCertainHolder(held, { identity: "web-0", pod: found })).toBe(isCertain);
});

test("the grace period of a Pod that runs on under a fence puts off the time of its proof", () => {
  const lock = lockOf("lease", fenced(leaseObject(), marker("releasing", "lease")));
  const provedBy = (runsOn) =>
    provedByMs(historyOf(lock, { leaders: [leader({ pods: [{ runsOn, graceSeconds: 5 }] })] }), 0);
  expect([false, true].map(provedBy)).toEqual([31_000, 36_000]);
});
