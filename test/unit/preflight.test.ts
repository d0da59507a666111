import { describe, expect, test } from "vitest";
import { beginMigration } from "../../src/migrate/steps/migration.ts";
import { describePlan } from "../../src/migrate/steps/plan.ts";
import { preflight } from "../../src/migrate/steps/preflight.ts";
import { clusterOf, factsOf, idNamed, leader, oldPod, rolloutOf, WORKLOAD } from "./history-samples.ts";
import { leaseObject, NOW_MS, object, withRecordText } from "./lock-samples.ts";
import { ANNOTATION, ASKED, FOR_LIFE, moveOf, next, old, RENEWING } from "./move-samples.ts";
import { stepsOf } from "./plan-samples.ts";

const WRAPPED = { upgrade: { state: "pending" } };
const SHORT = { latestDeadlineMs: 1000 };
const stranger = (fields = {}) => ({ by: { pods: [], ...fields } });

function given(source, target, { move = {}, flags = {}, pods = [oldPod()], ...fields }) {
  const facts = factsOf([source, target], { pods: clusterOf(...pods), ...fields });
  return { moves: [moveOf(move)], options: { ...ASKED, ...flags }, facts };
}

/** The refusals, or what it still watches. */
function verdict(source, target, fields = {}) {
  const { moves, options, facts } = given(source, target, fields);
  const { end, effects } = preflight(moves, options, facts);
  if (!end) return `watches ${/\/(\w+),/.exec(effects[0].reason)[1]}`;
  return end.refusals.map(({ why }) => why).join() || (end.liveTargets.length > 0 ? "live target" : "clear");
}

describe("a target that names a holder", () => {
  const silent = (silentMs, fields = {}) => next.held({ silentMs, ...fields });
  const anHourLater = { serverNowMs: NOW_MS + 3_600_000 };

  test.each([
    ["is live if that renews", next.held(RENEWING), {}, "live target"],
    ["or holds it for life", next.held(FOR_LIFE), {}, "live target"],
    ["not if it is proved stopped", next.held({ by: { wrote: true, proof: { atMs: 0 } } }), {}, "clear"],
    ["is watched until it lapses", silent(15_999), {}, "watches new"],
    ["and no longer", silent(16_000), {}, "clear"],
    ["or until it has expired", silent(0), anHourLater, "clear"],
    ["or is abandoned", silent(0), { ...anHourLater, pods: [] }, "clear"],
    ["is live if there is no time for that", silent(10_000), { nowMs: 1, deadlineMs: 6000 }, "live target"],
    ["and there may be just enough", silent(10_000), { nowMs: 1, deadlineMs: 6001 }, "watches new"],
    ["after a short watch", silent(9999), { deadlineMs: 1 }, "watches new"],
    ["or if it never lapses", silent(10_000, { durationS: undefined }), {}, "live target"],
  ])("%s", (_, target, fields, expected) => {
    expect(verdict(old.missing(), target, fields)).toBe(expected);
  });

  test.each([
    [old.held(), {}, "watches old"],
    [old.held(RENEWING), {}, "two-leaders"],
    [old.held(RENEWING), { flags: { now: true } }, "live target"],
    [old.sealed(), {}, "clear"],
  ])("and renews may make two leaders: %#", (source, fields, expected) => {
    expect(verdict(source, next.held(RENEWING), fields)).toBe(expected);
  });
});

test.each([
  [{ rules: { assumeStopped: true } }, "watches new"],
  [{ rules: { assumeStopped: true }, leaders: [leader({ wrote: true })] }, "clear"],
  [{}, "clear"],
])("the user's word counts for an intruder only after a short watch: %#", (fields, expected) => {
  const breach = { ...next.reserved().lock.parts[0].object, spec: leaseObject().spec };
  expect(verdict(old.held(), next.stored(breach, { leaders: [leader()], ...fields }))).toBe(expected);
});

describe("refusals", () => {
  const elsewhere = rolloutOf({ workload: { ...WORKLOAD, namespace: "ops" } });
  const moving = { ...elsewhere, toWorkload: { kind: "deployment", name: "api", namespaces: ["ops", "shop"] } };
  const alone = { move: { rollout: undefined } };
  const [now, evict, unseal] = ["now", "evict", "unseal"].map((flag) => ({ flags: { [flag]: true } }));
  const garbled = (states, annotations = {}) =>
    states.stored(
      object("configmap", { annotations: { ...withRecordText("?").annotations, ...annotations } }),
      ANNOTATION,
    );
  const { annotations } = old.fenced(ANNOTATION).lock.parts[0].object;
  const mutex = old.held({ lacksDuration: true });
  const word = { rules: { assumeStopped: true } };
  const candidates = [0, 1].map(() => ({ kind: "pod", namespace: "shop", name: "web-0" }));

  test.each([
    ["a third lock", old.held(), next.reserved({ noted: { partner: idNamed("third") } }), {}, "third-lock"],
    ["a record that we cannot read", old.held(), garbled(next), {}, "unreadable-record"],
    [
      "but not in a breach",
      garbled(old, { "kubectl-leader/fence": annotations["kubectl-leader/fence"] }),
      next.missing(ANNOTATION),
      {},
      "clear",
    ],
    [
      "an owner in another namespace",
      old.held(),
      next.missing(FOR_LIFE),
      { move: { rollout: elsewhere } },
      "target-outside-pods",
    ],
    ["unless the Pods move there", old.held(), next.missing(FOR_LIFE), { move: { rollout: moving } }, "clear"],
    [
      "or it is ours already",
      old.held(),
      next.reserved({ ...FOR_LIFE, noted: { partner: idNamed("old") } }),
      { move: { rollout: elsewhere } },
      "clear",
    ],
    ["no workload", old.held(), next.missing(), alone, "no-workload"],
    ["unless a command is wrapped", old.held(), next.missing(FOR_LIFE), { ...alone, ...WRAPPED }, "clear"],
    ["or the source is closed", old.fenced(), next.reserved(), alone, "clear"],
    ["or the target is live", old.missing(), next.held(RENEWING), alone, "live target"],
    ["or we only reserve", old.held(), next.missing(), { ...alone, flags: { reserveOnly: true } }, "clear"],
    ["no time for silence", old.held(stranger()), next.missing(), SHORT, "no-time"],
    [
      "which one leader of two needs",
      old.held({ leaders: [leader(), leader({ identity: "a", pods: [] })] }),
      next.missing(),
      SHORT,
      "no-time",
    ],
    ["and a Pod does not", old.held(), next.missing(), { ...SHORT, ...now }, "clear"],
    ["or the user's word", old.held({ ...stranger(), ...word }), next.missing(), SHORT, "clear"],
    ["unless it has written", old.held({ ...stranger({ wrote: true }), ...word }), next.missing(), SHORT, "no-time"],
    [
      "or a leader in its grace",
      old.held({ ...stranger({ proof: { atMs: 0 } }), rules: { graceMs: 5000 } }),
      next.missing(),
      SHORT,
      "clear",
    ],
    ["a mutex that nothing will stop", mutex, next.missing(), now, "no-time"],
    ["but for the rollout", mutex, next.missing(), {}, "clear"],
    ["or an eviction", mutex, next.missing(), { flags: { now: true, evict: true } }, "clear"],
    ["an owner that no rollout will stop", old.held(FOR_LIFE), next.missing(), { ...alone, ...WRAPPED }, "owner-runs"],
    ["the target's last holder", old.held(), next.reserved({ leaders: [leader({ pods: [] })] }), SHORT, "no-time"],
    ["unless it is open", old.sealed(), next.held(stranger()), SHORT, "clear"],
    ["a seal that an old Pod would use", old.sealed(), next.held(), unseal, "seal-in-use"],
    [
      "unless that is leaving",
      old.sealed(),
      next.held(),
      { ...unseal, pods: [oldPod({ terminating: true })] },
      "clear",
    ],
    ["or a command will stop it", old.sealed(), next.held(), { ...unseal, ...WRAPPED }, "clear"],
    ["or the rollout", old.held(), next.missing(), unseal, "clear"],
  ])("%s", (_, source, target, fields, expected) => {
    expect(verdict(source, target, fields)).toBe(expected);
  });

  test("several candidates matter only to --evict", () => {
    const refusals = (fields) => {
      const { moves, options, facts } = given(old.held(stranger()), next.missing(), fields);
      const pods = { ...facts.pods, trace: () => ({ kind: "probable", candidates }) };
      return preflight(moves, options, { ...facts, pods }).end.refusals.map(({ why }) => why);
    };
    expect([refusals({}), refusals(evict)]).toEqual([[], ["ambiguous-pod"]]);
  });
});

describe("the plan", () => {
  function planOf(source, target, fields = {}) {
    const { moves, options, facts } = given(source, target, fields);
    return describePlan(beginMigration(moves, options, [], facts), facts);
  }
  const flags = (name, value = true) => ({ flags: { [name]: value } });
  const taken = next.stored(leaseObject());

  test.each([
    [old.held(), next.missing(), WRAPPED, "reserve run-upgrade follow-rollout fence prove seal open confirm guard"],
    [old.held(), next.missing(), flags("reserveOnly"), "reserve"],
    [
      old.held(),
      next.missing(),
      { flags: { now: true, evict: true } },
      "reserve evict fence prove seal open confirm guard",
    ],
    [old.held(), next.missing(), { move: { rollout: undefined } }, "reserve fence prove seal open confirm"],
    [old.fenced(), next.reserved(), flags("evict"), "reserve fence seal open confirm guard"],
    [old.sealed(), next.reserved(), flags("successorWaitMs", 0), "reserve fence seal open"],
    [old.fenced(), next.reserved(), flags("abort"), "reserve fence seal open confirm"],
    [old.fenced(), taken, {}, "fence seal"],
    [old.sealed(), taken, {}, ""],
    [old.sealed(), taken, flags("unseal"), "guard unseal"],
  ])("%#", (source, target, fields, expected) => {
    expect(stepsOf(planOf(source, target, fields))).toBe(expected);
  });

  test("deposes in a stalled rollout only a leader that can be made to stop", () => {
    const toWorkload = { kind: "deployment", name: "api", namespaces: [] };
    const follow = (source, fields) => planOf(source, next.missing(), fields)[1];
    expect(follow(old.held())).toMatch(/deployment\/web .* unready for 30s/);
    expect(follow(old.held(FOR_LIFE), flags("evict"))).toContain("unready for 30s");
    const forLife = follow(old.held(FOR_LIFE), { move: { rollout: rolloutOf({ toWorkload }) } });
    expect(forLife).toMatch(/deployment\/api .* is stopping$/);
  });

  test("names each lock, with its namespace if the two differ", () => {
    const target = { ...idNamed("new"), namespace: "ops" };
    const plan = planOf(old.held(), next.missing(), { ...flags("unseal"), move: { target } });
    const [source, reserved] = ["lease/old in shop", "lease/new in ops"];
    expect(plan.flatMap((step) => /lease.*/.exec(step) ?? [])).toEqual([reserved, source, source, reserved, source]);
  });
});
