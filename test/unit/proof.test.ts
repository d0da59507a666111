import { describe, expect, test } from "vitest";
import { proveStopped } from "../../src/lock/proof.ts";
import { mayBeBackUnseen } from "../../src/plan/journal/suspect.ts";
import { container, NOW_MS, pod, timeAt, UUID } from "./lock-samples.ts";

const place = { namespace: "shop", name: "web-0", uid: "pod-uid" };
const holder = { identity: "web-0", since: timeAt(0), pod: { ...place, containers: ["app#0", "proxy#0"] } };

const [app, proxy] = [container("app"), container("proxy")];
const ended = (name) => container(name, { state: "terminated" });
const restarted = (name, afterMs = 5000) => container(name, { restarts: 1, startedMs: NOW_MS + afterMs });
const there = (fields, ...departed) => ({ current: pod({ containers: [app, proxy], ...fields }), departed });
const gone = (...lastSeen) => ({ current: undefined, departed: lastSeen.map(pod) });
const namesake = { uid: "other-uid", createdMs: NOW_MS + 5000 };

describe("what the Pod proves, of a timed and of a for-life lock", () => {
  test.each([
    ["Succeeded", there({ phase: "Succeeded" })],
    ["Failed", there({ phase: "Failed" })],
    ["every container ended", there({ containers: [ended("app"), ended("proxy")] })],
    ["every container restarted", there({ containers: [restarted("app"), restarted("proxy")] })],
    ["Failed as it was deleted", gone({ phase: "Failed" })],
    ["deleted with its containers ended, but no final phase", gone({ containers: [ended("app")] })],
    ["ended, and a namesake took its place", there(namesake, pod({ phase: "Succeeded" }))],
  ])("termination: %s", (_, pods) => {
    expect(proofs(holder, pods)).toEqual(["termination", "termination"]);
  });

  test.each([
    ["no Pod has the name", gone()],
    ["a namesake was created since", there(namesake)],
    ["a namesake was never scheduled", there({ uid: "other-uid", phase: "Pending", node: undefined, containers: [] })],
  ])("absence: %s", (_, pods) => {
    expect(proofs(holder, pods)).toEqual(["absence", "absence"]);
  });

  test.each([
    ["running", gone({})],
    ["with no container status", gone({ containers: [] })],
    ["with a sidecar running", gone({ containers: [ended("app")], initContainers: [proxy] })],
    ["running, and a namesake took its place", there(namesake, pod())],
  ])("absence for a for-life lock only: it vanished %s", (_, pods) => {
    expect(proofs(holder, pods)).toEqual([undefined, "absence"]);
  });

  test.each([
    ["we cannot see it", undefined],
    ["it runs", there({})],
    ["it is terminating", there({ terminating: true })],
    ["its node is unreachable", there({ phase: "Unknown", ready: false })],
    ["one sidecar restarted", there({ containers: [app, restarted("proxy")] })],
    ["a sidecar among the init containers runs on", there({ containers: [ended("app")], initContainers: [proxy] })],
    ["a restart before the fence is reported late", there({ containers: [restarted("app", -2000), ended("proxy")] })],
    ["a restart is within rounding of the fence", there({ containers: [restarted("app", 1000), ended("proxy")] })],
    ["it has no container status", there({ containers: [] })],
    ["a namesake already ran at the fence", there({ uid: "other-uid" })],
  ])("nothing: %s", (_, pods) => {
    expect(proofs(holder, pods)).toEqual([undefined, undefined]);
  });

  const allRestarted = there({ containers: [restarted("app"), restarted("proxy")] });
  test.each([
    ["the identity is unmapped", { identity: "web-0" }, gone()],
    ["the record had no author", { identity: "" }, there({ phase: "Failed" })],
    ["the time of the fence is unknown", { ...holder, since: undefined }, allRestarted],
    ["what ran at the fence is unknown", { ...holder, pod: place }, allRestarted],
  ])("nothing: %s", (_, displaced, pods) => {
    expect(proofs(displaced, pods)).toEqual([undefined, undefined]);
  });
});

test.each([
  [15_999, undefined],
  [16_000, "silence"],
])("%i ms of a needed 16 s of silence prove %s, and never for a for-life lock", (observedMs, expected) => {
  for (const pods of [undefined, there({}), gone({})]) {
    const silence = { observedMs, neededMs: 16_000 };
    expect(proveStopped(holder, { timed: true, silence, pods })).toBe(expected);
    expect(proveStopped(holder, { timed: false, silence, pods })).not.toBe("silence");
  }
});

function proofs(displaced, pods) {
  return [true, false].map((timed) => proveStopped(displaced, { timed, pods }));
}

test.for([
  ["configmap", "web-0", true],
  ["configmap", `web-0_${UUID}`, false],
  ["lease", "web-0", false],
])("on a %s, whether an ended container of %s may be back without a trace", ([kind, identity, expected]) => {
  const current = pod({ containers: [container("main", { state: "terminated" })] });
  const history = () => ({ current, departed: [] });
  expect(mayBeBackUnseen({ identity, pod: current }, { timed: true, kind }, history)).toBe(expected);
});
