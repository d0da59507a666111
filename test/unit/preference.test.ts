import { expect, test } from "vitest";
import { applyChange } from "../../src/lock/object.ts";
import { lasting, notHolder, notOnNode, onlyPod, readPreference, withPreference } from "../../src/lock/preference.ts";
import { leaseObject, pod } from "./lock-samples.ts";

const KEY = "kubectl-leader/successor";
const NOON_MS = Date.UTC(2030, 0, 1, 12);

test("a preference is stored as installed policies read it, and read back", () => {
  const wanted = lasting(onlyPod(pod({ uid: "u1", hostname: "db-0" })), NOON_MS, 15_000);
  const stored = applyChange(leaseObject(), { verb: "patch", edit: withPreference({}, wanted) });
  expect(stored.labels[KEY]).toBe("true");
  expect(stored.annotations[KEY]).toBe("2030-01-01T11:59:50Z 2030-01-01T12:00:15Z only pod/u1 host/db-0");
  expect(readPreference(stored)).toEqual(wanted);
  expect(readPreference({ annotations: { [KEY]: "soon only pod/u1" } })).toBeUndefined();
});

test("a hostNetwork Pod goes by each name of its Node", () => {
  const { names } = onlyPod(pod({ uid: "u1", hostname: undefined, node: "cp.lan" }));
  expect(names).toEqual(["pod/u1", "host/cp", "host/cp.lan", "host/cp-lan"]);
});

test("a holder's text cannot add a name, and the list is bounded", () => {
  expect(notHolder("a pod/u2", undefined).names).toEqual([]);
  const pods = Array.from({ length: 500 }, (_, index) => pod({ name: `p${index}`, node: "n" }));
  const { names } = notOnNode("n", notHolder("a_1", undefined), pods);
  expect([names.length, ...names.slice(0, 3)]).toEqual([100, "node/n", "host/a", "host/n"]);
});
