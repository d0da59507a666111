import { expect, test } from "vitest";
import { hasMovedOn } from "../../src/gate/steps/update.ts";
import { isPermit, mayOpen } from "../../src/safety/permit.ts";

const ENTRY = { name: "op-0", uid: "u-0", revision: "old", node: "a", mayLead: true };
const GATE = {
  id: "g",
  step: 2,
  tightened: 2,
  closed: 2,
  next: "new",
  namespace: "shop",
  stage: "closing",
  revision: "old",
  pods: [ENTRY],
};
const RUNNING = { tracked: ENTRY, revision: "old", isPresent: true, isStaying: true };
const STOPPED = { ...RUNNING, proof: { kind: "termination", atMs: 0 } };

/** The gate closed at 0 ms on one API server, and it is 1 s later. */
function moment({ gate = {}, view = {}, nowMs = 1000, options = {} } = {}) {
  return {
    gate: { ...GATE, ...gate },
    view: { inForce: [{ step: 2, atMs: 0 }], listedAtMs: nowMs, pods: [], survey: { atMs: 0 }, ...view },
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
  expect(mayAdmit("new", [STOPPED], moment())).toEqual({
    gate: { ...GATE, stage: "open", revision: "new", next: undefined, pods: [] },
  });
});

test.for([
  ["the gate is open", { gate: { stage: "open" } }, "unsettled"],
  ["no probe has been answered", { view: { inForce: [] } }, "unsettled"],
  ["another API server may lag", { nowMs: 999 }, "unsettled"],
  ["--grace has not passed", { options: { graceMs: 1 } }, "unsettled"],
  ["only an earlier step was seen in force", { view: { inForce: [{ step: 1, atMs: 0 }] } }, "unsettled"],
  ["it is closing towards another", { gate: { next: "third" } }, "unsettled"],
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
  ["was never let in", { revision: "third" }, { gate: { pods: [] } }],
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

test.for([
  ["the revision has changed", true, {}, 9999, "tokens"],
  ["it has, and they have ended", true, {}, 10_000, undefined],
  ["it is the one that the gate began with", false, {}, 9999, undefined],
  ["the gate is only in our memory", true, { hasNoGate: true }, 9999, undefined],
] as const)("whether lifting waits for the tokens of unlisted Pods, if %s", ([, isChanged, view, nowMs, why]) => {
  const barrier = { to: "lift", revision: "new", sinceMs: 0, setAtMs: 0, isChanged };
  expect(ask(barrier, [], moment({ view, nowMs })).why).toBe(why);
});

test.for([
  ["holds up lifting", {}, "unaccounted"],
  ["does not, once the revision is admitted", { stage: "open", revision: "new" }, undefined],
] as const)("a holder that is in no Pod of the gate %s", ([, gate, why]) => {
  const history = { lock: { timed: true, parts: [{ holder: "x" }] }, leaders: [{ identity: "x", pods: [] }] };
  const facts = { nowMs: 1000, history: () => history, pods: { holder: () => ({ pod: { kind: "unseen" } }) } };
  expect(mayLift("new", 0, [], { ...moment({ gate }), facts, locks: [{ name: "op" }] }).why).toBe(why);
});

test.for([
  ["of the admitted revision that was shut", "new", { shut: true }],
  ["of another that was not shut", "third", {}],
] as const)("a Pod %s is not shut after a turn", ([, revision, rights]) => {
  const ledger = moment({ gate: { pods: [{ uid: ENTRY.uid, ...rights }] } });
  expect(mayAdmit("new", [{ ...RUNNING, revision }], ledger).gate.pods).toMatchObject([{ shut: undefined }]);
});

test("a Pod of the admitted revision may have led although the gate does not list it", () => {
  expect(mayAdmit("new", [RUNNING], moment({ gate: { pods: [] } }))).toMatchObject({ why: "unproved" });
});

test("a Pod that is shut out later does not put off a turn, and stays shut after it", () => {
  const gate = { step: 3, tightened: 3, pods: [{ ...ENTRY, shut: true }] };
  const silent = { ...RUNNING, proof: { kind: "silence", atMs: 0 } };
  expect(mayAdmit("new", [silent], moment({ gate })).gate.pods).toMatchObject([{ shut: true, mayLead: undefined }]);
});

test("only the user's word abandons a gate", () => {
  const abandon = (assumeStopped) => ask({ to: "abandon" }, [RUNNING], moment({ options: { assumeStopped } }));
  expect([abandon(false).why, abandon(true).gate.stage]).toEqual(["relied-on", "lifted"]);
});

const NEXT = { tracked: { uid: "u-1" }, revision: "new", isPresent: true, isStaying: true };

test("a gate is overtaken if the fresh list has only another revision, whatever the watch still shows", () => {
  const isOvertaken = (pods, ...aliveInList) => hasMovedOn(pods, moment({ view: { aliveInList } }));
  expect(isOvertaken([RUNNING, NEXT], "u-1")).toBe(true);
  expect(isOvertaken([RUNNING, NEXT], "u-0", "u-1")).toBe(false);
  expect(isOvertaken([RUNNING])).toBe(false);
});
