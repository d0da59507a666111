import { afterEach, expect, test, vi } from "vitest";
import { formatSpan, formatTime, parseTime } from "../../src/lock/time.ts";
import { NOW_MS } from "./lock-samples.ts";

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["2026-03-04T05:06:07Z", 0],
  ["2026-03-04T05:06:07.5Z", 500],
  ["2026-03-04T05:06:07.123456789Z", 123],
  ["2026-03-04T05:06:07.123456+00:00", 123],
  ["2026-03-04T10:36:07+05:30", 0],
  ["2026-03-03T21:06:07-08:00", 0],
  ["2026-03-04 05:06:07.123456", 123],
  ["2026-03-04 05:06:07", 0],
])("%s is read whatever this machine's zone", (text, offsetMs) => {
  vi.stubEnv("TZ", "Asia/Tokyo");
  expect(parseTime(text)).toBe(NOW_MS + offsetMs);
});

test.each(["", "15", "2026-03-04", "March 4, 2026", "2026-13-04T05:06:07Z", NOW_MS, null, undefined])(
  "%j is no time",
  (text) => expect(parseTime(text)).toBeUndefined(),
);

test.each([
  [0, "2026-03-04T05:06:07Z"],
  [3, "2026-03-04T05:06:07.987Z"],
  [6, "2026-03-04T05:06:07.987000Z"],
])("a time with %i fraction digits is %s", (digits, text) => {
  expect(formatTime(NOW_MS + 987, digits)).toBe(text);
});

const [M, H, D] = [60, 3600, 86_400];

test.each([
  [-5, "0s"],
  [119.9, "119s"],
  [2 * M, "2m"],
  [10 * M - 1, "9m59s"],
  [10 * M + 1, "10m"],
  [3 * H - 1, "179m"],
  [3 * H + 5 * M, "3h5m"],
  [8 * H + M, "8h"],
  [2 * D - 1, "47h"],
  [2 * D + H, "2d1h"],
  [8 * D + H, "8d"],
  [729 * D, "729d"],
  [2 ** 31 - 1, "68y"],
])("%d s is shown as %s", (seconds, text) => {
  expect(formatSpan(seconds * 1000)).toBe(text);
});
