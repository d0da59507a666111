import { describe, expect, test } from "vitest";
import { helmAdoption, keepAnnotations } from "../../src/lock/deployers.ts";
import {
  isCommitted,
  keepReserved,
  sealHolds,
  targetLibrary,
  withMissingSource,
} from "../../src/migrate/steps/move.ts";
import { targetId } from "../../src/migrate/steps/styles.ts";
import { libraryWarning, unsealWarning } from "../../src/migrate/steps/warnings.ts";
import { markerFor, renewalWait, upkeep } from "../../src/runtime/steps/fences.ts";
import { factsOf, historyOf, idNamed, leader, lockNamed } from "./history-samples.ts";
import { annotated, fenced, forLifeObject, leaseObject, marker, NOW_MS, object, timeAt } from "./lock-samples.ts";
import { ANNOTATION, ASKED, FOR_LIFE, JAVA, moveOf, next, old, PYTHON } from "./move-samples.ts";

const PAIR = "configmap+lease";

describe("a missing source", () => {
  const remembering = (style, name = "old") =>
    next.reserved({ noted: { partner: { ...idNamed(name, style), durationSeconds: 40, holder: { identity: "a" } } } });

  test.each([
    ["that is timed has an unknown author", old.missing(), remembering("lease"), [""], 40],
    ["that is held for life has its last owner", old.missing(FOR_LIFE), remembering("for-life"), ["a"], 40],
    ["unless the marker is about another", old.missing(FOR_LIFE), remembering("for-life", "third"), [], undefined],
    ["is not one that exists", old.held(), remembering("lease"), ["web-0"], 40],
  ])("%s", (_, source, target, identities, duration) => {
    const { leaders, durationS } = withMissingSource(source, target);
    expect([leaders.map(({ identity }) => identity), durationS]).toEqual([identities, duration]);
  });
});

describe("the reservation remembers the source's holder", () => {
  const [own] = leader().pods;
  const pods = [own, { ...own, uid: "later", isNamesake: true }];
  const remembered = (source) =>
    keepReserved(moveOf(), { source, target: next.missing() }, false, factsOf([])).writes[0].fence.marker.partner
      .holder;
  const [first, last] = ["web-1", "web-2"].map((identity) => leader({ identity }));

  test("or else the last who has a name", () => {
    expect(remembered(old.held({ leaders: [leader(), last] })).identity).toBe("web-0");
    expect(remembered(old.fenced({ leaders: [first, last, leader({ identity: "" })] })).identity).toBe("web-2");
    expect(remembered(old.missing())).toBeUndefined();
  });

  test("with its containers, unless it is an owner whom we have not displaced", () => {
    const containers = (fields) => remembered(old.held(fields)).pods.map((pod) => pod.containers);
    expect(containers({ by: { since: undefined } })).toEqual([["app#0"]]);
    expect(containers({ ...FOR_LIFE, by: { pods, since: timeAt(0) } })).toEqual([["app#0"], ["app#0"]]);
    expect(containers({ ...FOR_LIFE, by: { pods, since: undefined } })).toEqual([[]]);
  });
});

test.each([
  [old.sealed(), next.held(), true],
  [old.sealed(), next.reserved(), false],
  [old.held(), next.missing(), false],
])("the commit point is past once only the source is closed: %#", (source, target, expected) => {
  expect(isCommitted({ source, target })).toBe(expected);
});

test.each([
  ["a Lease", old.sealed(), false, false],
  ["a Lease under the policy", old.sealed(), true, true],
  ["a for-life lock", old.sealed(FOR_LIFE), false, true],
  ["a pair", historyOf(lockNamed("old", PAIR, old.sealed(ANNOTATION).lock.parts[0].object)), false, true],
])("whether the seal of %s holds unattended", (_, source, policyInForce, expected) => {
  expect(sealHolds(source, { policyInForce })).toBe(expected);
});

test.each([
  [next.held({ library: PYTHON }), PYTHON],
  [next.held(), undefined],
  [next.missing(), JAVA],
])("a target has its own library, or the source's if nobody has held it: %#", (target, expected) => {
  expect(targetLibrary({ source: old.held({ library: JAVA }), target })).toBe(expected);
});

describe("the style of a target", () => {
  const ref = { kind: "configmap", namespace: "shop", name: "new" };
  const [empty, half] = [lockNamed("new", "for-life", object("configmap")), next.held(ANNOTATION).lock];
  const [lease, annotation] = [old.held().lock, old.held(ANNOTATION).lock];
  const remembering = (style) => old.sealed({ noted: { partner: idNamed("new", style) } }).lock;

  test.each([
    ["is the one that it has", next.held(FOR_LIFE).lock, annotation, undefined, "for-life"],
    ["even under a fence", next.reserved(FOR_LIFE).lock, annotation, undefined, "for-life"],
    ["or with no holder", lockNamed("new", PAIR, annotated({ holderIdentity: "" })), annotation, undefined, PAIR],
    ["but an empty ConfigMap has none", empty, annotation, undefined, "configmap"],
    ["is the one that it had", undefined, remembering("for-life"), undefined, "for-life"],
    ["as when we see half of a pair", half, remembering(PAIR), undefined, PAIR],
    ["but no other", half, remembering("for-life"), undefined, "configmap"],
    ["or a marker says otherwise", next.reserved(ANNOTATION).lock, remembering(PAIR), undefined, "configmap"],
    ["is the one that is wanted", undefined, annotation, "for-life", "for-life"],
    ["is the source's", undefined, old.held(FOR_LIFE).lock, undefined, "for-life"],
    ["is its kind's", undefined, lease, undefined, "configmap"],
  ])("%s", (_, found, source, wanted, expected) => {
    expect(targetId(ref, found, source, wanted).style).toBe(expected);
  });

  test("cannot be changed", () => {
    expect(() => targetId(ref, half, lease, "for-life")).toThrow("has the style configmap already, not for-life");
  });
});

test.each([
  ["lease", JAVA, false, false, "takes a closed lock"],
  ["lease", JAVA, false, true, undefined],
  ["lease", PYTHON, false, false, "takes a closed lock"],
  ["lease", { hasOwnDuration: false }, false, false, undefined],
  ["configmap", JAVA, false, false, undefined],
  ["configmap", PYTHON, false, true, "crashes on a sealed lock"],
  ["configmap", PYTHON, true, false, "crashes on this reservation"],
  ["configmap", PYTHON, true, true, undefined],
  ["for-life", JAVA, false, false, undefined],
])("the warning about a library on a %s: %#", (style, library, reserveOnly, policyInForce, expected) => {
  const locks = { source: old.held({ style, library }), target: next.missing({ style }) };
  expect(libraryWarning(locks, reserveOnly, policyInForce)?.message).toEqual(
    expected && expect.stringContaining(expected),
  );
});

test.each([
  [old.held(), next.sealed(), { unseal: true }, "and then unseals"],
  [old.held(), next.sealed(), { unseal: true, abort: true }, undefined],
  [old.held(), next.sealed(), {}, undefined],
  [old.held(), next.reserved(), { unseal: true }, undefined],
  [old.reserved(), next.sealed(), { unseal: true }, undefined],
])("the warning that --unseal would migrate: %#", (source, target, flags, expected) => {
  expect(unsealWarning([moveOf()], { ...ASKED, ...flags }, factsOf([source, target]))?.message).toEqual(
    expected && expect.stringContaining(expected),
  );
});

describe("a deployment tool", () => {
  const name = { "meta.helm.sh/release-name": "op" };
  const namespace = { "meta.helm.sh/release-namespace": "shop" };

  test("adopts a target only for a whole release", () => {
    expect([name, namespace, undefined].map(helmAdoption)).toEqual([undefined, undefined, undefined]);
  });

  test.each([
    [{ annotations: name }, { "helm.sh/resource-policy": "keep" }],
    [{ annotations: { ...name, "helm.sh/resource-policy": "keep" } }, {}],
    [{ labels: { "kustomize.toolkit.fluxcd.io/name": "op" } }, { "kustomize.toolkit.fluxcd.io/prune": "disabled" }],
    [
      { annotations: { "argocd.argoproj.io/tracking-id": "op", "argocd.argoproj.io/sync-options": "Validate=false" } },
      {
        "argocd.argoproj.io/sync-options": "Validate=false,Prune=false",
        "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
      },
    ],
    [{}, {}],
  ])("spares a lock with %j once it has %j", (metadata, expected) => {
    expect(keepAnnotations(leaseObject({}, metadata))).toEqual(expected);
  });
});

describe("a fence is written", () => {
  const ours = (displaced, role = "fenced") => marker(role, "lease", { displaced });
  const [one, two] = [{ identity: "a" }, { identity: "b" }];
  const inPods = (...vanished) => [
    { ...one, pods: vanished.map((it) => ({ ...leader().pods[0], vanished: it || undefined })) },
  ];
  const under = (fence) => fenced(leaseObject(), fence);
  const broken = (fence) => ({ ...under(fence), spec: leaseObject().spec });
  const why = (stored, wanted, nowMs = 0, style = "lease") => {
    const history = old.stored(stored, { style, ownWrites: [{ fencedAtMs: 0 }] });
    return upkeep(history, { marker: wanted, serverNowMs: NOW_MS }, nowMs).writes[0]?.why;
  };

  test.each([
    ["on a lock that has none", leaseObject(), ours([one]), "new"],
    ["over another run's", under({ ...ours([one]), id: "run0" }), ours([one]), "new"],
    ["even a broken one", broken({ ...ours([one]), id: "run0" }), ours([one]), "new"],
    ["in a new role", under(ours([])), ours([], "sealed"), "new"],
    ["after a breach", broken(ours([one])), ours([one]), "breach"],
    ["at once for a new leader", under(ours([one])), ours([one, two]), "update"],
    ["or a Pod that has vanished", under(ours(inPods(false, false))), ours(inPods(true, false)), "update"],
    ["not at once for a shorter list", under(ours([one, two])), ours([one]), undefined],
  ])("%s", (_, stored, wanted, expected) => {
    expect(why(stored, wanted)).toBe(expected);
  });

  test("again each second if it is timed, and otherwise only if its marker is out of date", () => {
    expect([999, 1000].map((ms) => why(under(ours([])), ours([]), ms))).toEqual([undefined, "refresh"]);
    const forLife = fenced(forLifeObject(), ours([one]));
    expect([[one], []].map((list) => why(forLife, ours(list), 1000, "for-life"))).toEqual([undefined, "refresh"]);
  });

  test("on each half of a pair when that is due", () => {
    const fence = ours([one]);
    const lock = lockNamed("old", PAIR, fenced(annotated(), fence), under(fence));
    const history = historyOf(lock, { ownWrites: [{ fencedAtMs: 500 }, { fencedAtMs: 200 }] });
    expect(upkeep(history, { marker: fence }, 0)).toEqual({ isInPlace: true, writes: [], dueAtMs: 1200 });
  });

  test("with no duration, if a holder stored none", () => {
    const durationOf = (lacksDuration) => markerFor(old.held({ lacksDuration }), "fenced", 0).durationSeconds;
    expect([durationOf(false), durationOf(true)]).toEqual([15, undefined]);
  });
});

test("the short watch looks four times a second", () => {
  expect(renewalWait(old.held(), 1000).untilMs).toBe(1250);
});
