import { describe, expect, test } from "vitest";
import { applyChange } from "../../src/lock/object.ts";
import { hasReturned, watchReturn } from "../../src/migrate/steps/rollout-returns.ts";
import { routesBack } from "../../src/migrate/steps/undo.ts";
import { alterationOf, fenceTrials, openTrials } from "../../src/runtime/steps/rehearsal.ts";
import { clusterOf, factsOf, idNamed, lockNamed, newPod, oldPod, rolloutOf, WORKLOAD } from "./history-samples.ts";
import { fenced, GUARDED, leaseObject, MARKER, marker, NOW_MS, timeAt } from "./lock-samples.ts";
import { next, old, RENEWING } from "./move-samples.ts";

describe("a workload has returned", () => {
  /** Each list of Pods stands for 2 s. */
  function returned(target, history, fields = {}) {
    const moments = [...history, history.at(-1)].map((pods, index) =>
      factsOf([], { nowMs: 2000 * index, pods: clusterOf(...pods), ...fields }),
    );
    const watch = moments.reduce((before, facts) => watchReturn(before, rolloutOf(), target, facts), {});
    expect(hasReturned(watch, moments.at(-1).nowMs - 1)).toBe(false);
    return hasReturned(watch, moments.at(-1).nowMs);
  }
  const [stays, leaves, pending] = [{}, { terminating: true }, { phase: "Pending" }].map((it) =>
    oldPod({ name: "web-2", ...it }),
  );
  const [fresh, ending] = [newPod(), newPod({ terminating: true })];
  const stateful = { ...WORKLOAD, kind: "statefulset" };

  test.each([
    [
      "when its new Pods leave and an old one runs",
      [
        [stays, fresh],
        [pending, stays, ending],
      ],
      true,
    ],
    ["not before that runs", [[pending, fresh], [pending]], false],
    ["not if it leaves too", [[stays, fresh], [leaves]], false],
    [
      "not while a new one stays",
      [
        [stays, fresh],
        [stays, fresh],
      ],
      false,
    ],
    ["not before any has come", [[stays]], false],
    ["when an old Pod comes after the last had left", [[leaves, fresh], [fresh], [pending, fresh]], true],
    ["not if there was no Pod at all in between", [[], [stays, fresh]], false],
  ])("%s", (_, history, expected) => {
    expect(returned(next.reserved(), history)).toBe(expected);
  });

  test("not while a StatefulSet's new Pod is terminating, since that may come back", () => {
    const rollout = rolloutOf({ workload: stateful });
    const facts = factsOf([], { pods: clusterOf(...[stays, ending].map((pod) => ({ ...pod, workload: stateful }))) });
    expect(
      watchReturn({ newPod: { ...fresh, workload: stateful } }, rollout, next.reserved(), facts).sinceMs,
    ).toBeUndefined();
  });

  const emptied = next.stored(leaseObject({ holderIdentity: "" }));
  test.each([
    [next.held({ by: { proof: {} } }), [], {}, true],
    [next.held(), [newPod({ name: "web-0", phase: "Failed" })], {}, true],
    [next.held(RENEWING), [newPod({ name: "web-0", phase: "Failed" })], {}, false],
    [next.held({ by: { proof: {} } }), [oldPod()], {}, false],
    [next.held(), [], {}, false],
    [emptied, [], {}, true],
    [emptied, [], { upgrade: { state: "running" } }, false],
    [next.opened(), [], {}, false],
    [next.missing(), [], {}, false],
  ])("before this run, if the target is deserted: %#", (target, pods, fields, expected) => {
    expect(returned(target, [[stays, ...pods]], fields)).toBe(expected);
  });
});

describe("--undo", () => {
  /** The marker of the run `id` on the lock `name`, written `atS` seconds from now. */
  function left(
    name,
    partner,
    id,
    atS,
    { role = "sealed", revisions = [id], rollout = {}, namespace = "shop", ...fields } = {},
  ) {
    const noted = {
      id,
      partner: { ...idNamed(partner), namespace },
      rollout: rolloutOf({ oldRevisions: revisions, ...rollout }),
      ...fields,
    };
    const managedFields = [
      { manager: "kubectl-leader", time: timeAt(atS) },
      { manager: "backup", time: timeAt(99) },
    ];
    return lockNamed(name, "lease", { ...fenced(leaseObject(), marker(role, "lease", noted)), managedFields });
  }
  function routes(...locks) {
    try {
      return routesBack(WORKLOAD, locks)
        .map(({ source, target }) => `${source.name}>${target.name}`)
        .join(" ");
    } catch (error) {
      return error.message;
    }
  }
  const api = { ...WORKLOAD, name: "api" };
  const replaced = { workload: api, toWorkload: { ...WORKLOAD, namespaces: ["shop"] } };

  test.each([
    ["takes every lock of one run", [left("y", "y2", "1", 1, { revisions: [] }), left("x", "x2", "1", 0)], "x2>x y2>y"],
    ["or of one upgrade", [left("x", "x2", "1", 0), left("y", "y2", "2", 5, { revisions: ["1", "0"] })], "x2>x y2>y"],
    ["and of no earlier one", [left("a", "b", "1", 0), left("b", "c", "2", 5)], "c>b"],
    ["or of another workload", [left("a", "b", "1", 0, { rollout: { workload: api } })], ""],
    ["unless this one replaced that", [left("a", "b", "1", 0, { rollout: replaced })], "b>a"],
    ["does not undo a way back", [left("a", "b", "1", 0), left("c", "b", "1", 5, { wayBack: true })], "c>b"],
    ["nor one from an earlier release", [left("c", "b", "1", 0, { rollout: { reversed: true } })], "c>b"],
    [
      "but goes on with it",
      [
        left("b", "a", "1", 0, { wayBack: true, role: "fenced" }),
        left("a", "b", "1", 0, { wayBack: true, role: "reserved" }),
      ],
      "b>a",
    ],
    ["refuses a migration that is not finished", [left("b", "a", "1", 0, { role: "reserved" })], "is not finished"],
    ["or two of one time", [left("a", "b", "1", 0), left("b", "c", "2", 0)], "cannot tell which"],
    [
      "or moves between several namespaces",
      [left("x", "x2", "1", 0), left("y", "y2", "1", 0, { namespace: "ops" })],
      "different namespaces",
    ],
  ])("%s", (_, locks, expected) => {
    expect(routes(...locks)).toEqual(/[a-z] [a-z]{3}/.test(expected) ? expect.stringContaining(expected) : expected);
  });
});

describe("a rehearsal", () => {
  const [trial] = fenceTrials(old.held(), "fenced", NOW_MS);
  const answer = applyChange(trial.part.object, trial.change);

  test("is a dry run with no version, and opens only what exists", () => {
    expect(trial).toMatchObject({ act: "fence", change: { isRehearsal: true, resourceVersion: "" } });
    expect([old.held(), old.missing()].map((it) => openTrials(it, NOW_MS).length)).toEqual([1, 0]);
  });

  test.each([
    [{ labels: { ...answer.labels, team: "shop" } }, undefined],
    [{ annotations: { [MARKER]: "{}" } }, `change or remove the annotation ${MARKER}`],
    [{ labels: { [GUARDED]: "no" } }, `change or remove the label ${GUARDED}`],
    [{ spec: { ...answer.spec, holderIdentity: "x" } }, "change the holder"],
    [{ spec: { ...answer.spec, leaseDurationSeconds: 60 } }, "change the lease duration"],
    [{ spec: { ...answer.spec, renewTime: timeAt(0) } }, "change the time of renewal"],
  ])("notices what admission has altered: %#", (fields, expected) => {
    expect(alterationOf(trial, { ...answer, ...fields })).toBe(expected);
  });
});
