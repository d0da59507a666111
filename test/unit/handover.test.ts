import { describe, expect, test } from "vitest";
import { optionsOf } from "../../src/migrate/steps/attempt.ts";
import { advance, beginHandover, effectsOf } from "../../src/migrate/steps/handover.ts";
import { beginMigration, halted, stepMigration } from "../../src/migrate/steps/migration.ts";
import { clusterOf, factsOf, leader, lockNamed, newPod, oldPod } from "./history-samples.ts";
import { leaseObject, MARKER } from "./lock-samples.ts";
import { ANNOTATION, ASKED, FOR_LIFE, moveOf, next, old, PYTHON, RENEWING } from "./move-samples.ts";

const unproved = { leaders: [leader()], noted: { displaced: [{ identity: "web-0" }] } };
const theirs = { noted: { id: "run0" } };
const taken = next.held({ opening: { deposed: [], isUntouched: false } });
const flags = (given) => ({ flags: given });
const oldPodStays = { pods: [oldPod()] };

/** One step of a handover that was in the phase `at`, or has just begun. */
function step(source, target, { at, flags = {}, pods = [], state = {}, isHeld = false, ...fields } = {}) {
  const facts = factsOf([source, target], { pods: clusterOf(...pods), ...fields });
  const options = { ...ASKED, ...flags };
  const first = {
    ...beginHandover(moveOf(), false, options, facts),
    ...(at && { phase: { at, sinceMs: 0 } }),
    ...state,
  };
  const path = advance(first, options, facts);
  const handover = path.at(-1);
  const effects = effectsOf(handover, options, facts, isHeld).map(wordsOf).filter(Boolean);
  return { handover, phases: path.map(({ phase }) => phase.at).join(" "), effects: effects.join(", ") };
}

function wordsOf(effect) {
  if (effect.kind === "wait") return effect.why === "upgrade" ? "" : `wait for ${effect.why}`;
  if (effect.kind === "fence") return `${effect.lock.name} ${effect.fence.marker.role}`;
  return effect.kind === "open" ? `open ${effect.permit.lock.name}` : effect.kind;
}

describe("the phases and their effects", () => {
  const reserveOnly = flags({ reserveOnly: true });
  const stale = { ...ANNOTATION, ...unproved };

  test.each([
    [old.held(RENEWING), next.missing(), {}, "reserve", "new reserved"],
    [old.held(RENEWING), next.reserved(), {}, "reserve rollout", "wait for new-pod, new reserved"],
    [old.held(RENEWING), next.reserved(), flags({ now: true }), "reserve rollout", "old fenced, new reserved"],
    [old.held(), next.reserved(), flags({ now: true }), "reserve rollout", "wait for renewal, new reserved"],
    [old.held(), next.reserved(), { isHeld: true }, "reserve rollout", "new reserved"],
    [old.missing(), next.reserved(), flags({ now: true }), "reserve rollout", "old sealed, new reserved"],
    [old.missing(FOR_LIFE), next.reserved(), flags({ now: true }), "reserve rollout", "old fenced, new reserved"],
    [old.fenced(unproved), next.reserved(), {}, "reserve prove", "wait for proof, new reserved, old fenced"],
    [old.fenced(), next.reserved(unproved), {}, "reserve prove", "wait for proof, new reserved, old fenced"],
    [old.fenced(), next.reserved(), {}, "reserve prove", "wait for proof, new reserved, old sealed"],
    [old.sealed(), next.reserved(), {}, "reserve open", "old sealed, open new"],
    [old.sealed(), next.reserved(), reserveOnly, "reserve reserved", "new reserved"],
    [old.sealed(), next.held(), reserveOnly, "reserved", ""],
    [old.held(), next.reserved(stale), reserveOnly, "reserve bar", "wait for proof, new reserved"],
    [old.held(), next.reserved(stale), { ...reserveOnly, deadlineMs: 30_000 }, "reserve reserved", "new reserved"],
    [old.held(), next.reserved({ ...stale, library: PYTHON }), reserveOnly, "reserve reserved", "new reserved"],
    [
      old.held(),
      next.reserved({ ...stale, library: PYTHON }),
      { ...reserveOnly, policyInForce: false },
      "reserve bar",
      "wait for proof, new reserved",
    ],
    [old.sealed(), next.opened(), { at: "open" }, "open seal confirm", "wait for successor, old sealed"],
    [old.sealed(), next.opened(), { at: "guard" }, "guard confirm", "wait for successor, old sealed"],
    [old.sealed(), next.opened(), { at: "done" }, "done confirm", "wait for successor, old sealed"],
    [old.sealed(), next.opened(), { at: "confirm", nowMs: 29_999 }, "confirm", "wait for successor, old sealed"],
    [old.sealed(), next.opened(), { at: "confirm", nowMs: 30_000 }, "confirm no-successor", "old sealed"],
    [old.sealed(), next.opened(), flags({ successorWaitMs: 0 }), "seal done", "old sealed"],
    [old.sealed(), next.stored(leaseObject({ holderIdentity: "" })), {}, "seal done", "old sealed"],
    [old.fenced(unproved), taken, { at: "done" }, "done seal", "wait for proof, old fenced"],
    [old.sealed(), taken, oldPodStays, "seal guard", "wait for old-pods, old sealed"],
    [old.sealed(), taken, { ...oldPodStays, ...flags({ now: true }) }, "seal done", "old sealed"],
    [
      old.sealed(),
      taken,
      { ...oldPodStays, ...flags({ now: true }), policyInForce: false },
      "seal guard",
      "wait for old-pods, old sealed",
    ],
    [old.sealed(), taken, { ...oldPodStays, ...flags({ goesBack: true }) }, "seal done", "old sealed"],
    [old.sealed(), taken, { ...oldPodStays, ...flags({ successorWaitMs: 0 }) }, "seal done", "old sealed"],
    [old.sealed(theirs), taken, oldPodStays, "seal done", ""],
    [old.sealed(theirs), taken, flags({ unseal: true }), "seal unseal", "open old"],
    [
      old.sealed({ rules: { assumeStopped: true } }),
      taken,
      { ...oldPodStays, ...flags({ unseal: true }) },
      "seal unseal",
      "open old",
    ],
    [old.sealed(unproved), taken, { at: "unseal" }, "unseal seal", "wait for proof, old fenced"],
    [old.missing({ hasNoNamespace: true }), taken, { at: "seal", ...flags({ unseal: true }) }, "seal done", ""],
    [old.opened(), taken, { at: "unseal" }, "unseal unsealed", ""],
  ])("row %#", (source, target, fields, phases, effects) => {
    expect(step(source, target, fields)).toMatchObject({ phases, effects });
  });

  test("a release's fence on the target is taken over, except by --reserve-only", () => {
    const target = next.fenced({ noted: { id: "run0", role: "releasing" } });
    expect([{}, reserveOnly].map((it) => step(old.sealed(), target, it).phases)).toEqual(["reserve", "reserved"]);
  });

  test("a successor that we have seen is not awaited again", () => {
    const state = { tracker: { successor: { holder: { pod: {} } } } };
    expect(step(old.sealed(), next.opened(), { state }).phases).toBe("seal done");
  });

  test("a source beside a live target is closed without waiting for a rollout", () => {
    expect(step(old.held(RENEWING), taken, { at: "seal", state: { opensTarget: false } }).effects).toBe("old fenced");
  });

  test("only breaches after the seal count", () => {
    const counted = (source, target, fields) =>
      step(source({ intruders: ["a"] }), target, fields).handover.earlierBreaches;
    expect(counted(old.fenced, next.reserved())).toBeUndefined();
    expect(counted(old.sealed, next.reserved(), { state: { earlierBreaches: 0 } })).toBe(1);
    expect(counted(old.sealed, taken)).toBe(1);
    expect(counted(old.sealed, taken, { state: { earlierBreaches: 0 } })).toBe(0);
  });

  test("the Pods' sides are settled once the source is closed or opened", () => {
    const timed = (source, at) => step(source, next.reserved(), { at, pods: [newPod()] }).handover.running.size;
    expect([timed(old.held()), timed(old.fenced()), timed(old.opened(), "unsealed")]).toEqual([1, 0, 0]);
  });
});

describe("an eviction", () => {
  const asked = { ...oldPodStays, ...flags({ now: true, evict: true }) };
  const tried = (blocked, nowMs) => ({ ...asked, nowMs, evictions: new Map([["pod-uid", { atMs: 0, blocked }]]) });

  test.each([
    ["comes before the fence", old.held(RENEWING), asked, "evict"],
    ["once", old.held(RENEWING), tried(undefined, 0), "old fenced"],
    [
      "not of a Pod that is leaving",
      old.held(RENEWING),
      { ...asked, pods: [oldPod({ terminating: true })] },
      "old fenced",
    ],
    ["waits when it is refused", old.held(RENEWING), tried("budget", 4999), "wait for eviction"],
    ["for 5 s", old.held(RENEWING), tried("budget", 5000), "evict"],
    ["follows the fence of a for-life lock", old.fenced({ ...FOR_LIFE, ...unproved }), asked, "evict"],
    ["and of no other", old.fenced(unproved), asked, "wait for proof"],
  ])("%s", (_, source, fields, expected) => {
    expect(step(source, next.reserved(), fields).effects.split(", ")[0]).toBe(expected);
  });
});

test.each([
  ["forward", { now: false, evict: true, unseal: true, goesBack: false, successorWaitMs: 30_000 }],
  ["abort", { now: true, evict: true, unseal: true, goesBack: true }],
  ["late", { now: true, evict: true, unseal: true, goesBack: false }],
  ["back", { now: true, evict: false, unseal: false, goesBack: true, successorWaitMs: 30_000 }],
  ["forward-again", { now: true, evict: false, unseal: false, goesBack: true, successorWaitMs: 0 }],
])("the attempt %s runs with %j", (attempt, expected) => {
  expect(optionsOf({ attempt, asked: { ...ASKED, evict: true, unseal: true } })).toMatchObject(expected);
});

describe("a migration", () => {
  const begun = (histories, asked = {}, moves = [moveOf()]) =>
    beginMigration(moves, { ...ASKED, ...asked }, [], factsOf(histories));
  const inPhases = (migration, ...phases) => ({
    ...migration,
    handovers: phases.map((at) => ({ ...migration.handovers[0], phase: { at, sinceMs: 0 } })),
  });

  test.each([
    ["is done", ["done", "reserved", "unsealed"], {}, {}, "finished"],
    ["guards a seal that holds", ["done", "guard"], {}, {}, "finished"],
    ["guards one that does not", ["done", "guard"], {}, { policyInForce: false }, "halted"],
    ["awaits a successor", ["confirm"], {}, {}, "halted"],
    ["is to unseal", ["guard"], { unseal: true }, {}, "halted"],
    ["has its command running", ["done"], {}, { upgrade: { state: "running" } }, "halted"],
  ])("that times out while it %s", (_, phases, asked, fields, expected) => {
    const histories = [old.sealed(), taken];
    const [state, facts] = [inPhases(begun(histories, asked), ...phases), factsOf(histories, fields)];
    expect(halted(state, { cause: "timeout" }, facts).how).toBe(expected);
    expect(halted(state, { cause: "interrupt" }, facts).how).toBe("halted");
  });

  test("reports each phase that it enters", () => {
    const histories = [old.sealed(), next.reserved()];
    const [first] = stepMigration(begun(histories), factsOf(histories)).effects;
    expect(first).toEqual({ kind: "report", event: "migrate phase: open" });
  });

  test.each([
    ["goes on over the run that it found", next.reserved(theirs), undefined],
    ["unless that has taken the lock back", next.reserved({ ...theirs, fencedByUs: true }), "replaced"],
    ["stops for a later run", next.reserved({ noted: { id: "run2" } }), "replaced"],
    [
      "or half a damaged marker",
      {
        ...next.missing(),
        lock: lockNamed("new", "configmap+lease", undefined, leaseObject({}, { annotations: { [MARKER]: "?" } })),
      },
      "replaced",
    ],
  ])("%s", (_, target, expected) => {
    const state = begun([old.held(), next.reserved(theirs)]);
    expect(stepMigration(state, factsOf([old.held(), target])).end?.how).toBe(expected);
  });

  test("that turns back gets the longest silence, the grace, the wait for a successor and 15 s", () => {
    const histories = [old.sealed(FOR_LIFE), next.opened({ durationS: 20 })];
    const state = inPhases(begun(histories, { graceMs: 1 }), "no-successor");
    const { effects } = stepMigration(state, factsOf(histories, { nowMs: 100_000, pods: clusterOf(oldPod()) }));
    expect(effects.find(({ kind }) => kind === "extend").untilMs).toBe(185_001);
  });
});
