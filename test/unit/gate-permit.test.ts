import { expect, test } from "vitest";
import { lockToShare } from "../../src/gate/steps/locks.ts";
import { hasMovedOn } from "../../src/gate/steps/update.ts";
import { stalledRevision } from "../../src/gate/steps/wanted.ts";
import { isPermit, mayOpen } from "../../src/safety/permit.ts";

const ENTRY = { name: "op-0", uid: "u-0", revision: "old", node: "a", mayLead: true };
const GATE = { id: "g", step: 2, namespace: "shop", stage: "closing", revision: "old", pods: [ENTRY] };
const RUNNING = { tracked: ENTRY, revision: "old", isPresent: true, isStaying: true };
const STOPPED = { ...RUNNING, proof: { kind: "termination", atMs: 0 } };

/** The gate closed at 0 ms on one API server, and it is 1 s later. */
function moment({ gate = {}, view = {}, nowMs = 1000, options = {} } = {}) {
  return {
    gate: { ...GATE, ...gate },
    view: { probe: { step: "g/2", inForceAtMs: 0 }, listedAtMs: nowMs, pods: [], survey: { atMs: 0 }, ...view },
    facts: { nowMs, serverNowMs: nowMs },
    options: { graceMs: 0, ...options },
    locks: [],
  };
}

/** A permit, or the first thing in its way. */
function ask(barrier, pods, ledger) {
  const answer = mayOpen({ ...barrier, pods, ledger }, ledger.facts.nowMs);
  return isPermit(answer) ? answer : answer[0];
}
const mayAdmit = (revision, pods, ledger) => ask({ to: "admit", revision }, pods, ledger);
const mayLift = (revision, sinceMs, pods, ledger) => ask({ to: "lift", revision, sinceMs }, pods, ledger);
const isGranted = (answer) => "gate" in answer;

test("a revision is admitted once the gate has settled, the Pods are listed, and the old ones have stopped", () => {
  expect(mayAdmit("new", [STOPPED], moment())).toEqual({ gate: { ...GATE, stage: "open", revision: "new", pods: [] } });
});

test.for([
  ["the gate is open", { gate: { stage: "open" } }, "unsettled"],
  ["no probe has been answered", { view: { probe: { step: "g/2" } } }, "unsettled"],
  ["another API server may lag", { nowMs: 999 }, "unsettled"],
  ["--grace has not passed", { options: { graceMs: 1 } }, "unsettled"],
  ["only an earlier step was seen in force", { view: { probe: { step: "g/1", inForceAtMs: 0 } } }, "unsettled"],
  ["only another gate was seen in force", { view: { probe: { step: "h/2", inForceAtMs: 0 } } }, "unsettled"],
  ["the Pods were listed before it settled", { view: { listedAtMs: 999 } }, "unlisted"],
] as const)("no revision is admitted while %s", ([, change, why]) => {
  expect(mayAdmit("new", [STOPPED], moment(change))).toEqual({ why });
});

test("an old Pod that runs holds up both admitting and lifting", () => {
  expect(mayAdmit("new", [RUNNING], moment())).toMatchObject({ why: "unproved" });
  expect(mayLift("new", 0, [RUNNING], moment())).toMatchObject({ why: "unproved" });
});

test.for([
  ["is of the revision itself", { revision: "new" }, {}],
  ["was never let in", {}, { gate: { pods: [] } }],
] as const)("a Pod that runs does not hold up admitting if it %s", ([, pod, change]) => {
  expect(isGranted(mayAdmit("new", [{ ...RUNNING, ...pod }], moment(change)))).toBe(true);
});

test("admitting gives the right to lead to the revision's Pods that exist or had it, and to no other", () => {
  const pod = (uid, revision, isPresent) => ({ tracked: { uid }, revision, isPresent });
  const pods = [pod("u-0", "new", false), pod("u-1", "new", true), pod("u-2", "new", false), pod("u-3", "next", true)];
  const { gate } = mayAdmit("new", pods, moment());
  expect(gate.pods.filter(({ mayLead }) => mayLead).map(({ uid }) => uid)).toEqual(["u-0", "u-1"]);
});

test("a gate that exists only in our memory has nothing to settle", () => {
  expect(isGranted(mayAdmit("new", [], moment({ view: { hasNoGate: true }, nowMs: 0 })))).toBe(true);
});

const TOKEN_REFUSED = { ...RUNNING, tracked: { ...ENTRY, goneSinceMs: -9000 } };

test.for([
  ["the revision's own Pod runs", { ...RUNNING, revision: "new" }, {}, true],
  ["another Pod was never let in, but could compete", RUNNING, { pods: [] }, false],
  ["another Pod cannot compete, but may still lead", TOKEN_REFUSED, { revision: "new" }, false],
  ["the same, at a gate that is open to that Pod", TOKEN_REFUSED, { stage: "open" }, false],
  ["the same, at a gate that has admitted the revision", TOKEN_REFUSED, { stage: "open", revision: "new" }, true],
] as const)("lifting, if %s", ([, pod, gate, isLifted]) => {
  expect(isGranted(mayLift("new", 0, [pod], moment({ gate })))).toBe(isLifted);
});

test("a gate is lifted only on a list from after the rollout came to rest", () => {
  expect(mayLift("new", 1001, [STOPPED], moment())).toEqual({ why: "unlisted" });
  expect(mayLift("new", 1000, [STOPPED], moment())).toEqual({ gate: { ...GATE, stage: "lifted", pods: [] } });
});

test("only a gate that nobody has relied on is withdrawn", () => {
  const stages = ["setting", "open", "closing"];
  const withdraw = (stage) => ask({ to: "withdraw" }, [], moment({ gate: { stage } }));
  expect(stages.map((stage) => withdraw(stage).why)).toEqual([undefined, "relied-on", "relied-on"]);
  expect(withdraw("setting").gate).toEqual({ ...GATE, stage: "lifted", pods: [] });
});

test.for([
  ["a Pod that has renewed it", {}, true],
  ["a Pod that came after its last renewal", { pod: { createdMs: 2000 } }, false],
  ["a Pod that is leaving", { pod: { terminating: true } }, false],
  ["a Pod that is only probable", { holder: { isCertain: false } }, false],
  ["a Pod that has let it expire", { report: { state: "Expired" } }, false],
] as const)("a lock that is traced to %s", ([, change, isShared]) => {
  const pod = { uid: "u-0", phase: "Running", containers: [], otherContainers: [], createdMs: 1000, ...change.pod };
  const lock = { kind: "lease", name: "op", style: "lease", timed: true, parts: [{ writtenAtMs: 2000 }] };
  const holder = { pod: { kind: "found", pod }, isCertain: true, ...change.holder };
  const survey = { traced: [{ lock, holder, state: "Held", ...change.report }], unplaced: [] };
  expect(lockToShare(survey, [pod]) !== undefined).toBe(isShared);
});

const NEXT = { tracked: { uid: "u-1" }, revision: "new", isPresent: true, isStaying: true };

test("a gate is overtaken if the fresh list has only another revision, whatever the watch still shows", () => {
  const isOvertaken = (pods, ...aliveInList) => hasMovedOn(pods, moment({ view: { aliveInList } }));
  expect(isOvertaken([RUNNING, NEXT], "u-1")).toBe(true);
  expect(isOvertaken([RUNNING, NEXT], "u-0", "u-1")).toBe(false);
  expect(isOvertaken([RUNNING])).toBe(false);
});

test("a stall shows after 30 s, though the Node's clock is ahead", () => {
  const last = { phase: "Running", createdMs: 0, containers: [{ state: "running", startedMs: 600_000 }] };
  const stalledAt = (nowMs) =>
    stalledRevision(
      [{ ...NEXT, last, runningSinceMs: 0 }],
      { gate: GATE, facts: { nowMs, serverNowMs: nowMs } },
      false,
    );
  expect([29_999, 30_000].map(stalledAt)).toEqual([undefined, "new"]);
});
