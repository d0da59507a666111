/** Whatever is typed, or found in a Pod's log or arguments, gives a value or a clean refusal. */

import fc from "fast-check";
import { expect, test } from "vitest";
import { asCommanderReads } from "../../src/cli/command-line.ts";
import { buildProgram } from "../../src/cli/program.ts";
import * as values from "../../src/command/values.ts";
import { wantedInArguments } from "../../src/diagnose/rules/wanted.ts";
import { readElectionLog } from "../../src/lock/election-log.ts";
import { parseMoves } from "../../src/migrate/command.ts";
import { Failure } from "../../src/output/words/outcome.ts";

const holds = (name, ...property) => test(name, () => fc.assert(fc.property(...property), { numRuns: 300 }), 60_000);

/** Undefined for a refusal, which must not repeat a long input. */
function attempt(parse) {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    expect(error.message.length).toBeLessThan(500);
    return undefined;
  }
}

// Random text almost never gets past a parser's first check, so most inputs are near misses.
const noise = fc.oneof(fc.string(), fc.string({ unit: "binary" }), fc.constantFrom("__proto__", "constructor"));
const madeOf = (...pieces) =>
  fc
    .array(fc.oneof({ arbitrary: fc.constantFrom(...pieces), weight: 8 }, noise), { maxLength: 5 })
    .map((some) => some.join(""));

const duration = madeOf("0", "1", "99999", "1.", ".5", "1e9", "-", "ns", "µs", "ms", "s", "m", "h", "d", "1s", "2h");
const reference = madeOf("lease/", "CM/", "ep/", "deploy/", "sts.apps/", "op", "a.b", "-", ".", "..", "/", "=", "\n");
const NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;

holds("any duration is whole milliseconds within ten years, or refused", duration, (text) => {
  const ms = attempt(() => values.parseDurationMs(text)) ?? 0;
  return Number.isInteger(ms) && ms >= 0 && ms <= 3650 * 86_400_000;
});

holds(
  "a duration is the sum of its terms",
  fc.nat(999),
  fc.nat(999),
  fc.nat(999),
  fc.nat(999),
  (h, m, s, ms) => values.parseDurationMs(`${h}h${m}m${s}s${ms}ms`) === ((h * 60 + m) * 60 + s) * 1000 + ms,
);

holds("any reference ends in a name that is safe in a URL, or is refused", reference, (text) => {
  const either = attempt(() => values.parseLockOrWorkload(text));
  const parsed = [values.parseLock, values.parseWorkload].map((parse) => attempt(() => parse(text)));
  for (const { name } of [...parsed, either?.lock, either?.workload].filter(Boolean)) {
    expect(name).toMatch(NAME);
    expect(text.split("/").at(-1)).toBe(name);
  }
  expect(attempt(() => values.parseNamespace(text)) ?? "a").toMatch(/^[a-z0-9-]{1,63}$/);
});

holds("any words are moves between valid names, or refused", fc.array(reference, { maxLength: 3 }), (words) =>
  (attempt(() => parseMoves(words)) ?? []).every(
    ({ source, target }) => NAME.test(source.name) && NAME.test(target.name),
  ),
);

holds("any switch or choice is one of its values, or refused", madeOf("t", "TRUE", "0", "json", " "), (text) => {
  expect([true, false, undefined]).toContain(attempt(() => values.parseBoolean(text)));
  expect(["json", undefined]).toContain(attempt(() => values.oneOf(["json"])(text)));
});

const program = buildProgram();
const FLAGS = [
  "-n",
  "--namespace",
  "--token",
  "--force",
  "--dry-run",
  "--dry_run",
  "--wait",
  "-A",
  "-o",
  "--nope",
  "-",
];
const argument = fc.oneof(
  fc.constantFrom("ls", "release", "migrate", "manifests", ...FLAGS),
  fc.tuple(fc.constantFrom(...FLAGS), madeOf("true", "false", "=")).map((parts) => parts.join("=")),
  noise,
);

holds("any command line is rewritten to no more words, or refused", fc.array(argument), (args) => {
  const words = attempt(() => asCommanderReads(args, program)) ?? [];
  return words.length <= args.length && words.every((word) => typeof word === "string");
});

holds(
  "a flag's value survives the rewriting, and never becomes a flag",
  argument.filter((value) => !value.startsWith("--token=")),
  (value) => {
    for (const args of [["-n", value], [`-n=${value}`], ["--namespace", value]]) {
      expect(asCommanderReads(["release", ...args], program)).toEqual(["release", `--namespace=${value}`]);
    }
  },
);

const LOG_START = "attempting to acquire leader lease";
const log = fc
  .tuple(noise, madeOf(" ", '" lock="', "shop"), madeOf("/", "op", "...", "\n"))
  .map(([before, ...after]) => [before, LOG_START, ...after].join(""));
const setting = madeOf("--election-id", "--leader-elect-resource-name", "LEADER_ELECTION_NAMESPACE", "=", "op", ".");
const SAFE = /^[a-z0-9][a-z0-9.-]{0,252}$/i;
const isSafe = ({ namespace, name }) => SAFE.test(namespace) && SAFE.test(name);

holds("any log names no lock, or one that is safe in a URL", log, (text) =>
  readElectionLog(text).mentions.every(isSafe),
);

holds("any arguments name only locks that are safe in a URL", fc.array(setting), (words) =>
  wantedInArguments({ words, namespace: "shop" }).every(isSafe),
);

// At this length, a pattern that backtracks quadratically would outlast the test's timeout many times over.
test.for(["1", "1.", "a", "a-", "a.", "-", "=", " ", "lock_", "lease/", `${LOG_START} `, 'lock="a'])(
  "a megabyte of %j ends",
  { timeout: 60_000 },
  (piece) => {
    const text = `${piece.repeat(2 ** 20 / piece.length)}!`;
    const { parseDurationMs, parseLockOrWorkload, parseNamespace, parseBoolean } = values;
    for (const parse of [parseDurationMs, parseLockOrWorkload, parseNamespace, parseBoolean]) {
      expect(attempt(() => parse(text))).toBeUndefined();
    }
    expect(asCommanderReads([`--${text}`], program)).toHaveLength(1);
    expect(readElectionLog(LOG_START + text).mentions).toEqual([]);
    expect(wantedInArguments({ words: [text, "--election-id", text], namespace: "shop" })).toEqual([]);
  },
);
