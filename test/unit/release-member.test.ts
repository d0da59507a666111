/** What the locks of one release share. The transcripts tell the whole stories. */

import { describe, expect, test } from "vitest";
import { stepMember } from "../../src/release/steps/member.ts";
import { describePlan, needsConsent } from "../../src/release/steps/plan.ts";
import { beginRelease } from "../../src/release/steps/release.ts";
import { clusterOf, factsOf, historyOf, leader, lockNamed } from "./history-samples.ts";
import { fenced, leaseObject, marker, pod } from "./lock-samples.ts";

const OPTIONS = { force: false, evict: false, assumeStopped: false, successorWaitMs: 30_000 };
const [EVICT, FORCE] = [{ evict: true }, { force: true }];
const [renewing, stranger, proved] = [{ wrote: true }, { pods: [] }, { proof: { kind: "silence", atMs: 0 } }];
const OTHER = pod({ name: "web-1", uid: "other-uid" });
const inOther = { identity: "web-1", pods: [{ namespace: "shop", name: "web-1", uid: "other-uid", containers: [] }] };
const EVICTED = { evictions: new Map([["pod-uid", { atMs: 0 }]]) };
const TO = { wish: { for: "pod", pod: OTHER }, preference: { rule: "only", names: ["pod/other-uid"] } };
const ANOTHER = { wish: { for: "another-pod" }, preference: { rule: "not", names: ["pod/pod-uid"] } };

/** A Lease, its history, and its part in the release. */
function lock(name, by, flags = {}, { history = {}, isExtra = false, member = {}, spec = {}, ...state } = {}) {
  const first = lockNamed(name, "lease", leaseObject({ holderIdentity: by.identity ?? "web-0", ...spec }, { name }));
  const release = { ...beginRelease(first, { ...OPTIONS, ...flags }), ...state };
  return {
    history: historyOf(first, { leaders: [leader(by)], ...history }),
    member: { release, isExtra, effects: [], isCleared: true, ...member },
  };
}

/** Its holder names no Pod, and we guess that it runs in the sample one. */
const guessed = (flags = EVICT, fields = {}) => lock("b", stranger, flags, { likelyPod: pod(), ...fields });
const evicting = (fields = {}) => lock("a", renewing, EVICT, { likelyPod: pod(), ...fields });

/** One step of each lock, in order. Each knows where the others of its Pod stand after a step before that. */
function step(locks, { waitsUntilMs = 10_000, ...fields } = {}) {
  const facts = factsOf(
    locks.map(({ history }) => history),
    { pods: clusterOf(pod(), OTHER), ...fields },
  );
  const stepAll = (known) =>
    locks.map(({ member }, index) => {
      const podOf = ({ release }) => release.likelyPod?.uid;
      const mates = known.filter((it, at) => at !== index && podOf(it) && podOf(it) === podOf(member));
      return stepMember(member, { mates, waitsUntilMs }, facts);
    });
  const steps = stepAll(stepAll(locks.map(({ member }) => member)).map(({ state }) => state));
  const does = steps
    .flatMap(({ effects }) => effects.filter(({ kind }) => kind !== "report" && kind !== "extend"))
    .map((it) =>
      `${it.kind === "mark" ? it.why : it.kind} ${(it.permit?.lock ?? it.lock ?? it.pod)?.name ?? ""}`.trim(),
    )
    .join(", ");
  return { members: steps.map(({ state }) => state), does, facts };
}

test("a lock that is proved waits for none that we still watch", () => {
  expect(step([lock("a", proved), lock("b", stranger)]).does).toBe("open a, wait");
});

describe("an eviction", () => {
  test("waits for the preference of a lock that we only guess to be that Pod's", () => {
    expect(step([evicting(), guessed(EVICT, { choice: TO })]).does).toBe("wait, prefer b");
  });

  test("waits for each lock of its Pod to be cleared, but not for long", () => {
    const locks = [evicting(), guessed(EVICT, { member: { isCleared: false } })];
    expect(step(locks, { nowMs: 9999 }).does).toBe("wait, wait");
    expect(step(locks, { nowMs: 10_000 }).does).toBe("evict web-0, wait");
  });

  test("but for no other Pod's", () => {
    const other = lock("b", inOther, EVICT, { likelyPod: OTHER, choice: TO });
    expect(step([evicting(), other]).does).toBe("evict web-0, prefer b");
  });

  test("comes before the opening where only silence says that the holder has stopped", () => {
    const hung = lock("a", proved, EVICT);
    expect([step([hung]).does, step([hung], EVICTED).does]).toEqual(["evict web-0", "open a"]);
  });

  test("is never of the Pod that should lead", () => {
    const { does, members } = step([lock("a", renewing, { ...EVICT, to: "web-0" })]);
    expect([does, members[0].end]).toEqual(["", { how: "in-place" }]);
  });
});

describe("a lock that we guess to be in an evicted Pod", () => {
  const phaseOf = (locks, fields) => {
    const { release, awaitsEviction, end } = step(locks, fields).members.at(-1);
    return end?.refusal?.why ?? end?.how ?? (awaitsEviction ? "awaits" : release.phase.at);
  };
  const extra = guessed(EVICT, { isExtra: true });
  const terminating = { pods: clusterOf(pod({ terminating: true })) };
  const twoLeaders = { history: { leaders: [leader(stranger), leader(renewing)] } };
  const sealed = lockNamed("b", "lease", fenced(leaseObject({}, { name: "b" }), marker("sealed", "lease")));

  test.each([
    ["awaits the eviction", [evicting(), guessed()], {}, "awaits"],
    ["by any of the other lock's leaders", [evicting(twoLeaders), guessed()], {}, "awaits"],
    ["and then waits for silence", [evicting(), guessed()], EVICTED, "step-down"],
    ["as it does for a Pod that is terminating already", [evicting(), extra], terminating, "step-down"],
    ["under a fence, with --force", [evicting(), guessed({ ...EVICT, ...FORCE })], EVICTED, "prove"],
    [
      "is refused before the eviction, if at all",
      [evicting(), guessed(EVICT, { history: { lock: sealed } })],
      {},
      "in-migration",
    ],
    ["is left if another Pod is evicted", [lock("a", inOther, EVICT), extra], {}, "left"],
    ["goes its own way without --evict", [guessed({})], terminating, "watch"],
    ["and once it is open", [guessed(EVICT, { isExtra: true, phase: { at: "confirm", sinceMs: 0 } })], {}, "done"],
  ])("%s", (_, locks, fields, expected) => {
    expect(phaseOf(locks, fields)).toBe(expected);
  });

  const leaving = { isExtra: true, evicted: "pod-uid", phase: { at: "step-down" } };

  test.each([
    [clusterOf(pod()), undefined],
    [clusterOf(pod({ phase: "Failed" })), 7],
    [clusterOf(pod({ uid: "next" })), 7],
  ])("notes when the Pod ends: %#", (pods, podEndedMs) => {
    expect(step([guessed(EVICT, leaving)], { pods, nowMs: 7 }).members[0].podEndedMs).toBe(podEndedMs);
  });

  const successor = {
    lock: lockNamed("b", "lease", leaseObject({ holderIdentity: "x" })),
    leaders: [leader({ identity: "x" })],
  };

  test.each([
    ["is left if its holder renews after that", { ledUntilMs: 3001 }, "left"],
    ["but for a renewal that was on its way", { ledUntilMs: 3000 }, "step-down"],
    ["or a successor's", { ledUntilMs: 9000, ...successor }, "done"],
    ["or a proof", { ledUntilMs: 9000, leaders: [leader(proved)] }, "open"],
  ])("%s", (_, history, expected) => {
    expect(phaseOf([guessed(EVICT, { ...leaving, history, member: { podEndedMs: 0 } })])).toBe(expected);
  });
});

describe("the plan", () => {
  const planOf = (locks) => {
    const { members, facts } = step(locks);
    return describePlan(members, facts);
  };

  test("names each Pod with its own locks", () => {
    const watched = lock("d", stranger, EVICT, { likelyPod: OTHER, phase: { at: "prove" } });
    expect(planOf([evicting(), guessed(), lock("c", inOther, EVICT), watched]).slice(0, 2)).toEqual([
      "evict pod web-0, which holds lease/a and lease/b",
      "evict pod web-1, which holds lease/c",
    ]);
  });

  test("names the namespaces, if there are two", () => {
    const far = lock("b", proved);
    far.member.release.first.namespace = "ops";
    expect(planOf([lock("a", proved), far])).toContain("open lease/a in shop and lease/b in ops");
  });

  test("keeps the old leader out only if it is deposed", () => {
    const keepsOut = (by) => planOf([lock("a", by, FORCE, { choice: ANOTHER })]).join();
    expect(keepsOut(renewing)).toContain("keep the old leader from taking over, for up to 15s");
    expect(keepsOut(proved)).not.toMatch(/keep|fence/);
  });

  test.each([
    [FORCE, "watch", true],
    [{ assumeStopped: true }, "watch", true],
    [{}, "watch", false],
    [FORCE, "open", false],
  ])("is put to the user if a lock that we still watch may be taken from its holder: %#", (flags, at, expected) => {
    const { member, history } = lock("a", stranger, flags, { phase: { at } });
    expect(needsConsent(member, factsOf([history]))).toBe(expected);
  });
});

describe("a holder that we must not disturb", () => {
  const endOf = (each, fields) => {
    const { members, does } = step([each], fields);
    return members[0].end?.refusal.why ?? does;
  };
  const VIP = "plndr-cp-lock";
  const [mirror, BOTH] = [{ likelyPod: pod({ isStatic: true }) }, { ...EVICT, ...FORCE }];
  const trace = () => ({ kind: "probable", candidates: [pod(), OTHER] });
  const leftFenced = lockNamed(VIP, "lease", fenced(leaseObject({}, { name: VIP }), marker("releasing", "lease")));

  test.each([
    ["a static Pod is refused only for --evict", lock("a", renewing, {}, mirror), {}, "renewing"],
    [
      "and not once it is proved stopped",
      lock("a", proved, EVICT, { ...mirror, history: { rules: { graceMs: 1 } } }),
      { pods: clusterOf() },
      "wait",
    ],
    [
      "--force deposes it, however many Pods could be it",
      lock("a", { ...renewing, ...stranger }, BOTH, mirror),
      { pods: { ...clusterOf(), trace } },
      "fence a",
    ],
    ["a static kube-vip is not offered --force", lock(VIP, renewing, EVICT, mirror), {}, "carries-connection"],
    ["nor is any other", lock(VIP, renewing), {}, "carries-connection"],
    ["it may step down by an eviction", lock(VIP, renewing, EVICT), {}, "evict web-0"],
    ["but not with a fence", lock(VIP, renewing, BOTH), {}, "carries-connection"],
    [
      "even if its Pod is evicted for another lock",
      lock(VIP, stranger, BOTH, { likelyPod: pod() }),
      EVICTED,
      "carries-connection",
    ],
    [
      "a fence that is there already is seen through",
      lock(VIP, renewing, {}, { history: { lock: leftFenced } }),
      {},
      `fence ${VIP}`,
    ],
    ["and put back after a breach", lock(VIP, renewing, {}, { history: { fencedByUs: true } }), {}, `fence ${VIP}`],
  ])("%s", (_, each, fields, expected) => {
    expect(endOf(each, fields)).toBe(expected);
  });
});
