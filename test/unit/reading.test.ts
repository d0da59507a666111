import { describe, expect, test } from "vitest";
import { fenceChange } from "../../src/lock/fence.ts";
import { applyChange } from "../../src/lock/object.ts";
import { blankHistory, currentLeader, isFenced, provedByMs, silenceNeededMs } from "../../src/safety/ledger.ts";
import { observe } from "../../src/safety/observe.ts";
import { afterRead, afterReply, NO_WRITES } from "../../src/safety/own-writes.ts";
import { openChange } from "../../src/safety/permit.ts";
import { historyOf, leader, lockOf, RULES } from "./history-samples.ts";
import {
  annotated,
  fenced,
  forLifeObject,
  leaseObject,
  marker,
  NOW_MS,
  object,
  partOf,
  timeAt,
  UUID,
  withRecordText,
} from "./lock-samples.ts";

const PROCESS = `web-0_${UUID}`;
const JAVA = { managedFields: [{ manager: "Kubernetes Java Client", fieldsV1: { "f:spec": { "f:renewTime": {} } } }] };
const OURS = { managedFields: [{ manager: "kubectl-leader", fieldsV1: { "f:spec": { "f:renewTime": {} } } }] };

const renewed = (atS, spec = {}, fields = {}) => leaseObject({ renewTime: timeAt(atS), ...spec }, fields);
const emptied = (atS, spec = {}, fields = {}) => renewed(atS, { holderIdentity: "", ...spec }, fields);
const ourFence = (stored = leaseObject(), style = "lease") => fenced(stored, marker("releasing", style));
const theirFence = (fields = {}) => fenced(leaseObject(), marker("releasing", "lease", { id: "run0", ...fields }));

/** One run's view of one lock. An object gets a new version whenever it differs from the last. */
class Watch {
  history;
  constructor(style = "lease") {
    this.history = blankHistory(lockOf(style), RULES);
  }

  read(atS, ...objects) {
    const versioned = objects.map((it) => it && { ...it, resourceVersion: JSON.stringify(it) });
    const lock = lockOf(this.history.lock.style, ...versioned);
    const [startedMs, endedMs] = [atS].flat().map((seconds) => seconds * 1000);
    return this.note({ kind: "read", lock, startedMs, endedMs: endedMs ?? startedMs, serverNowMs: NOW_MS + startedMs });
  }

  note(observation) {
    this.history = observe(this.history, observation);
    return this;
  }

  /** Sends a write whose reply is lost, and returns what it stores. */
  send(intent, index = 0) {
    const { parts, style } = this.history.lock;
    const part = parts[index];
    const change =
      intent === "open"
        ? openChange({ part }, NOW_MS)
        : fenceChange(part, { marker: marker("releasing", style), serverNowMs: NOW_MS });
    this.note({ kind: "sending", intent, change, nowMs: 0 });
    return applyChange(part.object, change);
  }

  fence(atS) {
    return this.read(atS, this.send("fence"));
  }

  prove(proof, identity = "web-0") {
    return this.note({ kind: "proved", identity, proof: { kind: proof, atMs: 7 } });
  }

  with(fields) {
    this.history = { ...this.history, leaders: this.history.leaders.map((it) => ({ ...it, ...fields })) };
    return this;
  }

  get names() {
    return this.history.leaders.map(({ identity }) => identity || "unknown");
  }

  get leader() {
    return this.history.leaders[0];
  }
}

const held = (stored = leaseObject(), style = "lease") => new Watch(style).read(0, stored);

describe("silence", () => {
  test("counts from the end of the first read to the start of the last", () => {
    const watch = new Watch().read([0, 2], leaseObject());
    expect(watch.read([1, 3], leaseObject()).history).toMatchObject({ silentMs: 0, silenceCountedToMs: 2000 });
    expect(watch.read([5, 9], leaseObject()).history).toMatchObject({ silentMs: 3000, ledUntilMs: 2000 });
  });

  test("leaves out a gap of more than 5 s between two reads", () => {
    expect(held().read(5, leaseObject()).read(10.001, leaseObject()).history.silentMs).toBe(5000);
  });

  test("goes on through our own write, even if its reply is lost", () => {
    expect(held().fence(2).history).toMatchObject({ silentMs: 2000, fencedByUs: true, intruders: [] });
  });

  test("goes on through a change of label", () => {
    expect(held().read(2, leaseObject({}, { labels: { a: "b" } })).history.silentMs).toBe(2000);
  });

  test("begins again at a write to either half of a pair", () => {
    const watch = new Watch("configmap+lease").read(0, annotated(), leaseObject()).read(2, annotated(), renewed(2));
    expect(watch.history).toMatchObject({ silentMs: 0, changedAfterMs: 0 });
  });

  test("is not known of a record that has no time", () => {
    expect(held(object("lease")).history.ageMs).toBe(Number.POSITIVE_INFINITY);
    expect(new Watch().read(3, leaseObject()).history.ageMs).toBe(3000);
  });

  test("under a fence on one half of a pair is that of a fenced lock", () => {
    const lock = lockOf("configmap+lease", ourFence(annotated(), "configmap+lease"), leaseObject());
    expect(silenceNeededMs(historyOf(lock, { leaders: [leader()] }))).toBe(31_000);
    const breached = historyOf(lockOf("lease", leaseObject()), { leaders: [leader()], fencedByUs: true });
    expect(silenceNeededMs(breached)).toBe(31_000);
  });

  test("ends with the last leader's proof and its grace", () => {
    const leaders = [leader({ proof: { atMs: 500 } }), leader()];
    const fields = { leaders, silenceCountedToMs: 3000, silentMs: 2000, rules: { graceMs: 1000 } };
    expect(provedByMs(historyOf(lockOf("lease", leaseObject()), fields), 0)).toBe(18_000);
  });
});

describe("the retry period", () => {
  const by = (atS, spec = {}) => renewed(atS, { holderIdentity: PROCESS, ...spec });
  const periodOf = (...objects) => objects.reduce((watch, it, atS) => watch.read(atS, it), new Watch()).leader.retryMs;

  test.each([
    ["is the longest interval between renewals", [by(0), by(3), by(5)], 3000],
    ["is unknown after one read", [by(0)], undefined],
    ["outlasts an interval that does not count", [by(0), by(2), by(2.1)], 2000],
    ["may be a thirtieth of the lease", [by(0), by(0.5)], 500],
    ["is no less", [by(0), by(0.499)], undefined],
    ["is not the time since the acquisition", [by(0, { acquireTime: timeAt(0) }), by(2)], undefined],
    ["is not the time since another's renewal", [renewed(0), by(2)], undefined],
    ["is unknown where a restart keeps the identity", [renewed(0), renewed(2)], undefined],
    ["is unknown without times", [by(0, { renewTime: undefined }), by(2)], undefined],
    ["or when they go", [by(0), by(2, { renewTime: undefined })], undefined],
  ])("%s", (_, objects, expected) => {
    expect(periodOf(...objects)).toBe(expected);
  });
});

describe("a renewal", () => {
  test("is fresh only if we saw the record change", () => {
    expect(held().leader).toMatchObject({ wrote: false, lookup: { after: "renewal", renewal: { isFresh: false } } });
    expect(held().read(1, renewed(1)).leader).toMatchObject({ wrote: true, lookup: { renewal: { isFresh: true } } });
  });

  test.each([
    [PROCESS, "termination", true, false],
    [PROCESS, "absence", true, false],
    [PROCESS, "silence", false, true],
    ["web-0", "termination", false, false],
  ])("by %s overrules a proof by %s", (holderIdentity, proof, outlivedPod, seenRunning) => {
    const watch = held(renewed(0, { holderIdentity })).with({ seenRunning: true }).prove(proof, holderIdentity);
    watch.read(1, renewed(1, { holderIdentity }));
    expect(watch.leader).toMatchObject({ proof: undefined, outlivedPod, seenRunning });
    expect(watch.read(2, renewed(2, { holderIdentity })).leader).toMatchObject({ outlivedPod, seenRunning });
  });

  test("never shortens the lease, or makes up for a missing duration", () => {
    const watch = held().read(1, renewed(1, { leaseDurationSeconds: undefined }));
    watch.read(2, renewed(2, { leaseDurationSeconds: 5 }));
    expect(watch.history).toMatchObject({ durationS: 15, lacksDuration: true });
  });

  test("shows the library, which is remembered until another holder comes", () => {
    const watch = held(leaseObject({}, JAVA)).read(1, emptied(1));
    expect(watch.history.library.id).toBe("java");
    expect(watch.read(2, renewed(2)).history.library).toBeUndefined();
  });
});

describe("a change of holder", () => {
  const other = (fields = {}) => renewed(1, { holderIdentity: "web-1" }, fields);

  test("is the election's own failover while no fence is involved", () => {
    expect(held().read(1, other()).names).toEqual(["web-1"]);
  });

  test("over our fence is a breach, even if the marker goes", () => {
    const watch = held().fence(1).read(2, other());
    expect([watch.names, watch.history.intruders]).toEqual([["web-0", "web-1"], ["web-1"]]);
    expect(watch.history.leaders.map(({ wrote }) => wrote)).toEqual([false, true]);
  });

  test("is a breach if the server took our fence, though we never read it", () => {
    const watch = held().note({ kind: "applied", intent: "fence", change: { ref: { kind: "lease" } } });
    expect(watch.read(1, other()).history.intruders).toEqual(["web-1"]);
  });

  test("over another run's fence drops nobody", () => {
    const watch = held(other({ annotations: theirFence().annotations }));
    expect([watch.names, watch.history.intruders]).toEqual([["web-0", "web-1"], []]);
  });

  test("in one half of a pair leaves both", () => {
    const watch = new Watch("configmap+lease").read(0, annotated(), leaseObject()).read(1, annotated(), other());
    expect(watch.names).toEqual(["web-0", "web-1"]);
    expect(watch.read(2, undefined, other()).names).toEqual(["web-0", "web-1"]);
  });
});

describe("a record that names nobody", () => {
  const blank = { renewTime: undefined, acquireTime: undefined };

  test.each([
    ["with a time of renewal", emptied(0, { acquireTime: undefined }), ["unknown"]],
    ["with a time of acquisition", emptied(0, { renewTime: undefined }), ["unknown"]],
    ["that was never held", emptied(0, blank), []],
    ["that we opened", emptied(0, {}, OURS), []],
    ["that is missing", undefined, []],
  ])("found %s", (_, stored, expected) => {
    expect(new Watch().read(0, stored).names).toEqual(expected);
  });

  test("may have an author if we cannot read it, or if it is held for life", () => {
    expect(held(withRecordText("?"), "configmap").leader).toMatchObject({ identity: "", wrote: false });
    expect(held(object("configmap"), "for-life").names).toEqual(["unknown"]);
    expect(new Watch("for-life").read(0).names).toEqual([]);
  });

  const [known, more] = [["web-0"], ["web-0", "unknown"]];
  test.each([
    ["just after a renewal is its holder's release", 9.999, emptied(2), known],
    ["two thirds of a lease later may be another's", 10, emptied(2), more],
    ["with another count is another's", 2, emptied(2, { leaseTransitions: 4 }), more],
    ["in a new object is another's", 2, emptied(2, {}, { uid: "other" }), more],
    ["by a deletion just after a renewal", 2, undefined, known],
    ["by a later deletion", 10, undefined, more],
  ])("emptied %s", (_, atS, stored, expected) => {
    expect(held().read(1, renewed(1)).read(atS, stored).names).toEqual(expected);
  });

  test("may be another's if we have seen no change, no count or no holder before it", () => {
    expect(held().read(1, emptied(1)).history.leaders[1]).toMatchObject({ identity: "", wrote: true });
    const uncounted = { leaseTransitions: undefined };
    expect(held().read(1, renewed(1, uncounted)).read(2, emptied(2, uncounted)).names).toEqual(more);
    expect(held().read(1, renewed(1)).read(2, emptied(2)).read(3, emptied(3)).names).toEqual(more);
  });

  test.each([
    ["silence", undefined],
    ["termination", "termination"],
  ])("over our fence is a late wipe, after which a proof by %s is %s", (proof, expected) => {
    const watch = held().fence(1).prove(proof).read(2, emptied(2));
    expect([watch.names, watch.leader.proof?.kind]).toEqual([known, expected]);
  });

  test("has an author if it is our fence with other times", () => {
    const watch = held().fence(1);
    const { object: stored } = watch.history.lock.parts[0];
    expect(watch.read(2, { ...stored, spec: { ...stored.spec, renewTime: timeAt(9) } }).names).toEqual(more);
    expect(held(forLifeObject(), "for-life").read(1, ourFence(forLifeObject(), "for-life")).names).toEqual(known);
  });
});

test.each([
  ["lease", leaseObject(), ["web-0", "unknown"]],
  ["lease", emptied(0), ["unknown"]],
  ["lease", theirFence(), ["web-0", "unknown"]],
  ["for-life", forLifeObject(), ["web-0"]],
])("a %s lock that is deleted between its lookup and the first read keeps its leaders", (style, found, expected) => {
  const watch = Object.assign(new Watch(), { history: blankHistory(lockOf(style, found), RULES) });
  expect(watch.read(0).names).toEqual(expected);
});

describe("another run's marker", () => {
  const pods = leader().pods;

  test("adds its leaders and its duration", () => {
    const { leaders, durationS, lacksDuration, fencedByUs } = held(theirFence({ durationSeconds: 40 })).history;
    expect([leaders.length, durationS, lacksDuration, fencedByUs]).toEqual([1, 40, false, false]);
  });

  test.each([
    [[{ identity: "" }, { identity: "web-0" }], true],
    [[{ identity: "" }], false],
  ])("with no duration for %j lacks one: %s", (displaced, expected) => {
    expect(held(theirFence({ displaced })).history.lacksDuration).toBe(expected);
  });

  test("takes back our proof of someone whom it lists", () => {
    const displaced = [{ identity: "web-1" }, { identity: "web-0", pods }];
    const watch = held().read(1, renewed(1)).prove("silence").read(2, theirFence({ displaced }));
    expect(watch.history.leaders).toEqual([
      { identity: "web-0", pods, wrote: true },
      { identity: "web-1", pods: [] },
    ]);
  });

  test("but not once it has been breached", () => {
    const breach = renewed(1, { holderIdentity: "web-1" }, { annotations: theirFence().annotations });
    expect(held().prove("silence").read(1, breach).leader.proof.kind).toBe("silence");
  });
});

describe("our opening", () => {
  const proved = () => held().fence(1).prove("silence");

  test("clears the list, and lasts until we fence again", () => {
    const watch = proved();
    watch.read(2, watch.send("open"));
    expect(watch.history).toMatchObject({ leaders: [], fencedByUs: false, opening: { isUntouched: true } });
    expect(watch.read(3, renewed(3)).history).toMatchObject({ opening: { isUntouched: false }, ledUntilMs: 0 });
    expect(watch.history.opening.deposed.map(({ identity }) => identity)).toEqual(["web-0"]);
    expect(watch.fence(4).history.opening).toBeUndefined();
  });

  test("shows in the loss of the marker, if a successor has come already", () => {
    const watch = proved();
    watch.send("open");
    watch.read(2, renewed(2, { holderIdentity: "web-1" }));
    expect([watch.history.opening.isUntouched, watch.names]).toEqual([false, ["web-1"]]);
  });

  test("has not happened if the marker stays, or if there was none and the record is another's", () => {
    const [withMarker, without] = [proved(), held().prove("silence")];
    for (const watch of [withMarker, without]) watch.send("open");
    expect(withMarker.read(2, renewed(2, {}, { annotations: ourFence().annotations })).history.opening).toBeUndefined();
    expect(without.read(2, renewed(2)).history.opening).toBeUndefined();
  });

  test("of a pair needs every half that exists", () => {
    const both = new Watch("configmap+lease").read(0, annotated(), leaseObject());
    expect(both.read(1, annotated(), both.send("open", 1)).history.opening).toBeUndefined();
    const one = new Watch("configmap+lease").read(0, annotated());
    expect(one.read(1, one.send("open")).history.opening).toEqual({ deposed: [], isUntouched: true });
  });

  test("is noted from a reply, and removing a marker does not undo it", () => {
    const replies = ["open", "mark", "fence"];
    const opened = replies.map((_, count) => replies.slice(0, count + 1).reduce(afterReply, NO_WRITES).opened);
    expect(opened).toEqual([true, true, false]);
  });

  test("may still arrive for as long as the version stays, and no longer", () => {
    const own = { ...NO_WRITES, inFlight: ["fence", "open"].map((intent) => ({ intent, fingerprint: intent })) };
    const before = partOf(ourFence());
    expect(afterRead(own, before, before).own).toEqual(own);
    const after = partOf(leaseObject({}, { resourceVersion: "42" }));
    expect(afterRead(own, before, after).own).toEqual({ ...NO_WRITES, opened: true });
  });
});

describe("a for-life owner", () => {
  const located = (fields = {}) =>
    held(forLifeObject(), "for-life")
      .with({ ...leader(), since: undefined, lookup: undefined, ...fields })
      .prove("termination");

  test("is looked up by its UID", () => {
    expect(held(forLifeObject(), "for-life").leader.lookup).toEqual({ after: "owner", uid: "pod-uid" });
  });

  test("is looked up again, and loses its proof, once the lock has no owner", () => {
    for (const watch of [located().fence(1), located().read(1)]) {
      expect(watch.leader).toMatchObject({ proof: undefined, lookup: { after: "owner" } });
    }
  });

  test("but only once, and only if it has a Pod", () => {
    const kept = [located().read(1, forLifeObject()), located({ since: "" }).fence(1), located({ pods: [] }).fence(1)];
    for (const watch of kept) expect(watch.leader.proof.kind).toBe("termination");
    expect(held().with({ pods: leader().pods }).prove("termination").fence(1).leader.proof.kind).toBe("termination");
  });
});

test.each([
  ["termination", true, "web-0", 7],
  ["termination", false, "web-0", 0],
  ["termination", true, "web-1", 0],
  ["silence", true, "web-0", 0],
])("a proof by %s dates the end of a term only if we saw that Pod run: %#", (proof, seenRunning, identity, ms) => {
  const leaders = [leader({ seenRunning }), leader({ identity: "web-1" })];
  const history = historyOf(lockOf("lease", leaseObject()), { leaders });
  expect(observe(history, { kind: "proved", identity, proof: { kind: proof, atMs: 7 } }).ledUntilMs).toBe(ms);
});

test("a proof, or a write, is of one leader only", () => {
  const watch = held()
    .fence(1)
    .read(2, renewed(2, { holderIdentity: "web-1" }))
    .prove("termination");
  expect(watch.history.leaders.map(({ proof }) => proof?.kind)).toEqual(["termination", undefined]);
  watch.read(3, renewed(3, { holderIdentity: "web-1" }));
  expect([watch.names, watch.history.intruders]).toEqual([
    ["web-0", "web-1"],
    ["web-1", "web-1"],
  ]);
});

test("a pair is fenced only once both halves are, though our fence has stood on it with the first", () => {
  const watch = new Watch("configmap+lease").read(0, annotated(), leaseObject());
  const { history } = watch.read(1, watch.send("fence"), leaseObject());
  expect([isFenced(history), history.fencedByUs]).toEqual([false, true]);
});

test("the unknown author is never the current leader", () => {
  expect(currentLeader(held(emptied(0)).history)).toBeUndefined();
});
