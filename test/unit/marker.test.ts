import { expect, test } from "vitest";
import { readMarker } from "../../src/lock/marker.ts";
import { ELECTION, MARKER, marker, object, opened, partOf, recordOf } from "./lock-samples.ts";

/**
 * Markers outlive the release that wrote them, so every later release must read these whole.
 * Add to them, but never edit or remove one: if one fails, the reader is wrong.
 */
const VERSION_1 = {
  releasing: `{"version":1,"id":"a1b2c3d4","role":"releasing","style":"for-life","durationSeconds":15,
    "displaced":[{"identity":"web-0","since":"2026-03-04T05:06:07Z",
      "pod":{"namespace":"shop","name":"web-0","uid":"u-1","containers":["app#0","proxy#2"]}},{"identity":""}]}`,

  reserved: `{"version":1,"id":"b2c3d4e5","role":"reserved","style":"lease","durationSeconds":30,
    "displaced":[{"identity":"web-3","since":"2026-03-04T05:06:07Z","pod":{"namespace":"shop","name":"web-3"}}],
    "partner":{"kind":"endpoints","namespace":"shop","name":"old","style":"endpoints+lease","durationSeconds":15,
      "holder":{"identity":"web-0","since":"2026-03-04T05:06:07Z",
        "pod":{"namespace":"shop","name":"web-0","uid":"u-1","containers":["app#0"]}}},
    "rollout":{"workload":{"kind":"statefulset","namespace":"shop","name":"web"},
      "oldRevisions":["web-6c9f7d"],"oldPods":["web-0","web-1"],
      "toWorkload":{"kind":"deployment","name":"web-v2","namespaces":["shop","ops"]},"reversed":false}}`,

  fenced: `{"version":1,"id":"c3d4e5f6","role":"fenced","style":"configmap+lease","durationSeconds":15,
    "displaced":[{"identity":"web-0","since":"2026-03-04T05:06:07Z",
      "pod":{"namespace":"shop","name":"web-0","uid":"u-1","containers":[]}}],
    "partner":{"kind":"configmap","namespace":"ops","name":"new","style":"configmap","durationSeconds":60,
      "holder":{"identity":"web-1"}},
    "rollout":{"workload":{"kind":"deployment","namespace":"shop","name":"web"},
      "oldRevisions":["6c9f7d","7d4b9c"],"oldPods":[],"reversed":true}}`,

  sealed: String.raw`{"version":1,"id":"d4e5f6a7","role":"sealed","style":"endpoints","durationSeconds":15,
    "displaced":[],
    "partner":{"kind":"lease","namespace":"ops","name":"new","style":"lease","durationSeconds":15,
      "holder":{"identity":"web-1","since":"2026-03-04T05:06:07Z",
        "pod":{"namespace":"shop","name":"web-1","uid":"u-2","containers":["app#1"]}}},
    "rollout":{"workload":{"kind":"daemonset","namespace":"shop","name":"web"},
      "oldRevisions":["5f6d8c"],"oldPods":["web-x2k4p"],
      "toWorkload":{"kind":"daemonset","name":"web-v2","namespaces":["ops"]},"reversed":false},
    "record":"{\"holderIdentity\":\"\",\"leaseDuration\":\"PT15S\",\"leaderTransitions\":4}"}`,

  withPods: `{"version":1,"id":"a7b8c9d0","role":"fenced","style":"lease","durationSeconds":15,
    "displaced":[{"identity":"web-0","since":"2026-03-04T05:06:07Z","pods":[
      {"namespace":"shop","name":"web-0","uid":"u-1","containers":["app#0"],"node":"node-a","graceSeconds":30,
        "lost":true,"vanished":true},
      {"namespace":"shop","name":"web-1","containers":[]}]}]}`,

  withLibrary: `{"version":1,"id":"f6a7b8c9","role":"releasing","style":"lease","displaced":[],"library":"java"}`,
  created: `{"version":1,"id":"b8c9d0e1","role":"reserved","style":"configmap","displaced":[],"created":true}`,
  smallest: `{"version":1,"id":"e5f6a7b8","role":"releasing","style":"lease","displaced":[]}`,
};

const read = (text) => readMarker(object("lease", { annotations: { [MARKER]: text } }));

test.each(Object.entries(VERSION_1))("the version 1 marker %s is read whole", (_, text) => {
  expect(read(text)).toStrictEqual({ marker: JSON.parse(text) });
});

const BARS = ['["barredBy","kubectl-leader/d4e5f6a7"]', '{"barredBy":"kubectl-leader/d4e5f6a7"'];

test.each(BARS)("the version 1 seal %s is known for a fence, and opens to the record that it replaced", (bar) => {
  const annotations = { [MARKER]: VERSION_1.sealed, [ELECTION]: bar };
  const sealed = object("endpoints", { annotations });
  expect(partOf(sealed).fenced).toBe(true);
  expect(recordOf(opened(sealed))).toMatchObject({ holderIdentity: "", leaseDuration: "PT1S", leaderTransitions: 4 });
});

const changed = (fields) => JSON.stringify({ ...marker("fenced", "lease"), ...fields });

test.each([
  ["empty", "", /damaged/],
  ["cut short", VERSION_1.fenced.slice(0, -1), /damaged/],
  ["a list", "[]", /damaged/],
  ["without a version", changed({ version: undefined }), /damaged/],
  ["without its displaced", changed({ displaced: undefined }), /damaged/],
  ["with a nameless displaced", changed({ displaced: [{}] }), /damaged/],
  ["of an unknown role", changed({ role: "paused" }), /damaged/],
  ["of an unknown style", changed({ style: "constructor" }), /damaged/],
  ["with no time to wait", changed({ durationSeconds: 0 }), /damaged/],
  ["of a later version", changed({ version: 2 }), /newer kubectl-leader/],
])("a marker that is %s is unreadable, not absent", (_, text, problem) => {
  expect(read(text)).toEqual({ unreadable: expect.stringMatching(problem) });
});

test("an unknown field does no harm", () => {
  expect(read(changed({ note: "x" })).marker).toMatchObject(marker("fenced", "lease"));
});

test("no object, or no annotation, is no marker", () => {
  expect([readMarker(undefined), readMarker(object("lease"))]).toEqual([{}, {}]);
});
