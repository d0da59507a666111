import { describe, expect, test } from "vitest";
import { readLock } from "../../src/lock/lock.ts";
import { isCertainHolder } from "../../src/safety/certainty.ts";
import { lastWriter } from "../../src/safety/gate-ledger.ts";
import { lingerAfterFenceMs, provedByMs } from "../../src/safety/ledger.ts";
import { observe } from "../../src/safety/observe.ts";
import { afterSending, NO_WRITES } from "../../src/safety/own-writes.ts";
import { isPermit, mayOpen } from "../../src/safety/permit.ts";

describe("whether a glance is certain of a holder", () => {
  const POD = { namespace: "shop", name: "db-0", hostname: "db-0", uid: "u-0", createdMs: 5, hasGeneratedName: false };
  const SEARCH = { pods: [POD], nodes: [], isComplete: true };
  const found = (pod) => ({ identity: "db-0", pod: { kind: "found", pod } });
  const lockOf = (style, part) => ({
    style,
    namespace: "shop",
    timed: style === "lease",
    parts: [{ holder: "db-0", ...part }],
  });
  const owned = (...ownerReferences) => lockOf("for-life", { object: { ownerReferences } });

  test.for([
    ["its owner", owned({ uid: "u-0" }), found(POD), true],
    ["a namesake of its owner", owned({ uid: "u-1" }), found({ ...POD, hasGeneratedName: true }), false],
    ["a Pod, if it has no owner", owned(), found(POD), false],
    ["a Pod, if it has gone", lockOf("for-life", {}), found(POD), false],
    ["an owner that is absent", owned(), { pod: { kind: "absent" } }, true],
    ["an owner that we cannot see", owned(), { pod: { kind: "unseen" } }, false],
  ] as const)("of a for-life lock: %s", ([, lock, holder, isCertain]) => {
    expect(isCertainHolder(lock, holder)).toBe(isCertain);
  });

  test.for([
    ["the only one of its name", { renewedAtMs: 5 }, SEARCH, true],
    ["the same, with no time of renewal", {}, SEARCH, true],
    ["made after the last renewal", { renewedAtMs: 4 }, SEARCH, false],
    ["named like a Node", { renewedAtMs: 5 }, { ...SEARCH, nodes: ["db-0"] }, false],
    ["not searched for", { renewedAtMs: 5 }, undefined, false],
  ] as const)("a Pod whose name can recur, and is %s", ([, part, search, isCertain]) => {
    expect(isCertainHolder(lockOf("lease", part), found(POD), search)).toBe(isCertain);
    expect(isCertainHolder({ ...lockOf("lease", part), timed: false }, found(POD), search)).toBe(isCertain);
  });
});

describe("a lock that we opened", () => {
  const OPENED = { ...NO_WRITES, opened: true };

  test.for([
    ["taken", ["a"], {}, [OPENED], true],
    ["still free", [""], {}, [OPENED], false],
    ["a pair, taken in its first half", ["a", ""], {}, [OPENED, OPENED], true],
    ["a pair, taken in its second half", ["", "a"], {}, [OPENED, OPENED], false],
    ["a pair that we opened half of, and that is taken whole", ["a", "a"], undefined, [NO_WRITES, OPENED], true],
    ["a pair that we have yet to open the rest of", ["a", ""], undefined, [NO_WRITES, OPENED], false],
    ["held, and never opened after all", ["a"], undefined, [NO_WRITES], false],
  ] as const)("may be opened again or not, if it is %s", ([, holders, opening, ownWrites, startsOver]) => {
    const before = { lock: { parts: holders.map((holder) => ({ holder })) }, opening, ownWrites };
    const after = observe(before, { kind: "start-over" });
    if (startsOver) expect(after).toEqual({ lock: before.lock, ownWrites: ownWrites.map(() => NO_WRITES) });
    else expect(after).toBe(before);
  });
});

test("a write that is no fence does not put off a fence's refresh", () => {
  const [part] = readLock({ kind: "lease", namespace: "shop", name: "op", style: "lease" }, []).parts;
  const change = { verb: "create", ref: part.ref, edit: {} };
  expect(afterSending(NO_WRITES, part, "mark", change, 7).fencedAtMs).toBe(NO_WRITES.fencedAtMs);
});

test("a holder that runs on gets its grace period under half of a pair's fence", () => {
  const history = { lock: { parts: [{ fenced: true }, { fenced: false }] } };
  expect(lingerAfterFenceMs(history, { pods: [{ runsOn: true, graceSeconds: 5 }] })).toBe(5000);
});

test("with nobody to prove there is no time to wait for", () => {
  expect(provedByMs({ lock: { timed: false }, leaders: [], rules: {} }, 0)).toBeUndefined();
});

describe("the last holder of a lock at a gate", () => {
  const podAt = (name, fields = {}) => ({ tracked: { name, uid: `u-${name}` }, revision: "old", ...fields });
  const [OLD, OTHER] = [podAt("op-7d4b9c6f5-x2k4p"), podAt("op-0")];

  function ledgerOf({ holder = OLD.tracked.name, pods = [], ...rest } = {}) {
    const history = { lock: { timed: true, parts: [{ holder }] }, leaders: [{ identity: holder, pods }], ...rest };
    const holderOf = (_, name) => ({ pod: name === "uuid" ? { kind: "unseen" } : { kind: "absent", place: { name } } });
    return {
      gate: { id: "g", step: 2, tightened: 2, closed: 2, next: "new", stage: "closing", pods: [] },
      view: { inForce: [{ step: 2, atMs: 0 }], listedAtMs: 1000 },
      facts: { nowMs: 1000, serverNowMs: 1000, history: () => history, pods: { holder: holderOf } },
      options: { graceMs: 0 },
      locks: [{ name: "old" }],
    };
  }

  test.for([
    ["has its generated name", {}, OLD, "it"],
    ["has its name, which can recur", { holder: "op-0" }, OTHER, "maybe"],
    ["is in it or in one more", { pods: [OLD.tracked, OTHER.tracked] }, OLD, "maybe"],
    ["is in another", { pods: [OTHER.tracked] }, OLD, "another"],
    ["has another's name", {}, OTHER, "another"],
    ["is nobody", { holder: "" }, OLD, "another"],
  ] as const)("%s", ([, around, pod, writer]) => {
    const ledger = ledgerOf(around);
    expect(lastWriter(ledger, ledger.locks[0], pod)).toBe(writer);
  });

  test.for([
    ["lets a Pod write it", { mayLead: true }, "old", "another"],
    ["has shut that Pod", { mayLead: true, shut: true }, "old", "maybe"],
    ["has other locks", { mayLead: true }, "other", "maybe"],
  ] as const)("names no Pod, and a second workload's gate %s", ([, pod, name, writer]) => {
    const ledger = ledgerOf({ holder: "uuid" });
    const peerGates = [
      { pods: [], locks: [] },
      { pods: [{}, pod], locks: [{ name: "third" }, { name }] },
    ];
    expect(lastWriter({ ...ledger, view: { peerGates } }, { name: "old", traced: true }, OLD)).toBe(writer);
  });

  test.for([
    ["is in no Pod of the gate", {}, [OTHER], false],
    ["is in one of them", {}, [OTHER, OLD], true],
    ["has renewed since the gate closed", { changedAfterMs: 1000 }, [], true],
    ["may have renewed just before", { changedAfterMs: 999 }, [], false],
    ["names no Pod, and has renewed since any token ended", { holder: "uuid", changedAfterMs: 500 }, [], true],
    ["names no Pod, and may have renewed just before", { holder: "uuid", changedAfterMs: 499 }, [], false],
    ["never promised to renew", { lacksDuration: true }, [], true],
  ] as const)("holds up the next revision or not, if it %s", ([, around, pods, isAdmitted]) => {
    const answer = mayOpen({ to: "admit", revision: "new", ledger: ledgerOf(around), pods, setAtMs: -9500 }, 1000);
    expect(isPermit(answer) || answer).toEqual(isAdmitted || [{ why: "unaccounted", lock: { name: "old" } }]);
  });

  test("only the Pods that may still lead are named", () => {
    const ledger = ledgerOf();
    ledger.gate.pods = [{ uid: OLD.tracked.uid, mayLead: true }];
    const answer = mayOpen({ to: "admit", revision: "new", ledger, pods: [OLD, OTHER] }, 1000);
    expect(answer).toEqual([{ why: "unproved", pods: [OLD] }]);
  });
});
