/** Anyone with rights to a lock can put any text into it, and one bad record must not hide the other locks. */

import fc from "fast-check";
import { expect, test } from "vitest";
import { assembleLocks } from "../../src/lock/assemble.ts";
import { fitsWorkload, hostOf } from "../../src/lock/identity.ts";
import { readMarker } from "../../src/lock/marker.ts";
import { formatTime, parseTime } from "../../src/lock/time.ts";
import {
  annotated,
  fenced,
  MARKER,
  marker,
  NOW_MS,
  object,
  opened,
  partOf,
  recordOf,
  UUID,
  withRecordText,
} from "./lock-samples.ts";

const holds = (name, ...property) => test(name, () => fc.assert(fc.property(...property), { numRuns: 300 }), 60_000);

// Random text almost never gets past a parser's first check, so most inputs are near misses.
const text = fc.oneof(fc.string(), fc.string({ unit: "binary" }));
const json = fc.jsonValue({ maxDepth: 3 });
const time = fc.oneof(
  text,
  fc.stringMatching(/^\d{4}-[01]\d-[0-3]\d[T ][0-2]\d:[0-6]\d:[0-6]\d(\.\d{1,10})?(Z|[+-][0-2]\d:[0-6]\d)?$/),
);
const duration = fc.oneof(json, fc.integer(), fc.nat().map(String), fc.stringMatching(/^PT(\d+H)?(\d+M)?(\d+S)?$/));
const RECORD_FIELDS = {
  holderIdentity: fc.oneof(text, json),
  leaseDurationSeconds: duration,
  leaseDuration: duration,
  acquireTime: fc.oneof(time, json),
  renewTime: fc.oneof(time, json),
  leaderTransitions: json,
};
const some = (fields) => fc.record(fields, { requiredKeys: [] });
const stored = (values) => {
  const whole = values.map((value) => JSON.stringify(value));
  const cut = fc.tuple(whole, fc.nat(80)).map(([written, length]) => written.slice(0, length));
  return fc.oneof({ arbitrary: whole, weight: 4 }, cut, text, fc.json({ maxDepth: 3 }));
};
const role = fc.constantFrom("releasing", "reserved", "fenced", "sealed");
const fence = fc.tuple(role, fc.constantFrom({}, { displaced: [] })).map(([as, rest]) => marker(as, "configmap", rest));
const markerField = fc.constantFrom("version", "id", "role", "style", "displaced", "partner", "rollout", "record");
const markerText = stored(
  fc.tuple(fence, fc.dictionary(markerField, json, { maxKeys: 1 })).map(([good, bad]) => ({ ...good, ...bad })),
);

holds("any annotation is read, with a positive duration or none", stored(some(RECORD_FIELDS)), (written) => {
  const { holder, durationS = 1 } = partOf(withRecordText(written)).record;
  expect(holder).toBeTypeOf("string");
  expect(Number.isInteger(durationS) && durationS > 0).toBe(true);
});

holds("any annotation can be fenced and opened", stored(some(RECORD_FIELDS)), fence, (written, as) => {
  const closed = fenced(withRecordText(written), as);
  expect(partOf(closed).fenced).toBe(true);
  expect(partOf(opened(closed)).record).toMatchObject({ holder: "", durationS: 1, renewMs: NOW_MS });
});

holds(
  "an annotation's unknown fields and transitions survive any fences and an opening",
  fc.dictionary(
    fc
      .oneof(text, fc.constantFrom("holderKey", "__proto__", "toJSON"))
      .filter((key) => !Object.hasOwn(RECORD_FIELDS, key)),
    json,
  ),
  fc.constantFrom({}, { leaseDurationSeconds: "15" }, { leaseDurationSeconds: undefined, leaseDuration: "PT15S" }),
  fc.array(fence, { minLength: 1, maxLength: 4 }),
  (unknown, dialect, fences) => {
    const before = annotated({ ...unknown, ...dialect });
    const after = opened(fences.reduce((current, as, run) => fenced(current, { ...as, id: `run${run}` }), before));
    const kept = (state) =>
      Object.entries(recordOf(state)).filter(
        ([key]) => key === "leaderTransitions" || !Object.hasOwn(RECORD_FIELDS, key),
      );
    expect(kept(after)).toEqual(kept(before));
    expect(recordOf(after).holderIdentity).toBe("");
  },
);

holds("any marker is either read or reported", markerText, (written) => {
  const result = readMarker(object("lease", { annotations: { [MARKER]: written } }));
  expect([["marker"], ["unreadable"]]).toContainEqual(Object.keys(result));
});

holds(
  "any Lease and any Patroni record is listed, whatever its marker",
  some({ holderIdentity: text, leaseDurationSeconds: fc.integer(), acquireTime: time, renewTime: time }),
  fc.record({ leader: text, ttl: text, acquireTime: time, renewTime: time, transitions: text }),
  some({ [MARKER]: markerText }),
  fc.array(some({ time, fieldsV1: json }), { maxLength: 2 }),
  (spec, patroni, annotations, managedFields) => {
    const objects = [
      object("lease", { spec, annotations, managedFields }),
      object("endpoints", { annotations: { ...patroni, ...annotations }, managedFields }),
    ];
    expect(assembleLocks(objects).map(({ style }) => style)).toEqual(["lease", "patroni"]);
  },
);

test("nesting too deep to write back is unreadable", () => {
  const deep = `{"a":${"[".repeat(50_000)}${"]".repeat(50_000)}}`;
  expect(partOf(withRecordText(deep)).record.unreadable).toMatch(/not a JSON record/);
  expect(readMarker(object("lease", { annotations: { [MARKER]: deep } })).unreadable).toMatch(/damaged/);
});

const identity = fc
  .array(fc.oneof(text, fc.constantFrom("web", "-", "_", ".", "-6c9f7d", "-x2k4p", "-0", UUID)), { maxLength: 4 })
  .map((pieces) => pieces.join(""));

holds("any identity gives no host, or a start of itself that is safe in a URL or selector", identity, (written) => {
  const host = hostOf(written) ?? "";
  expect(host).toMatch(/^[a-z0-9.-]{0,253}$/);
  expect(written.startsWith(host)).toBe(true);
});

holds(
  "no short name fits a workload that it does not start with",
  identity.map((host) => host.slice(0, 62)),
  fc.record({ kind: fc.constantFrom("deployment", "statefulset", "daemonset"), name: identity }),
  (host, workload) => !fitsWorkload(host, workload) || host.startsWith(`${workload.name}-`),
);

holds("anything is a finite time or none", fc.oneof(time, fc.anything()), (value) =>
  Number.isFinite(parseTime(value) ?? 0),
);

holds(
  "a time that we write is read back, rounded down",
  fc.integer({ min: 0, max: Date.UTC(2200, 0, 1) }),
  fc.constantFrom(0, 3, 6, 9),
  (ms, digits) => parseTime(formatTime(ms, digits)) === (digits === 0 ? ms - (ms % 1000) : ms),
);
