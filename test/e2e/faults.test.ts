import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { clientGoRecord, MARKER_ANNOTATION } from "../bed/locks.ts";
import { unique } from "../bed/names.ts";
import { Random } from "../simulation/random.ts";
import { FAULTS, isWrite, shrinkPages } from "../soak/faults.ts";
import { environmentOf } from "../soak/workstation.ts";
import { exits, expectHandover, expectOpen, ls, namesOf, refused } from "./checks.ts";
import { test, through } from "./fixture.ts";

const on = (bed, workstation) => ({ env: environmentOf(bed.cluster, workstation) });

describe.concurrent("time in which the plugin saw nothing is not silence", () => {
  const SILENCE_MS = 7000;
  const GAP_MS = 9000;
  /** A read that began this long before the connection came back can still succeed, by its retries. */
  const RETRIES_MS = 2000;

  test.for(["paused", "cut off"])("when it was %s", async (how, { bed, onTestFinished }) => {
    // Its clock is fast, so the stored times prove nothing.
    await bed.locks.lease("op", {
      holder: unique("unknown"),
      durationSeconds: SILENCE_MS / 1000 - 1,
      renewedSecondsAgo: -600,
    });
    const readsMs = [];
    const writesMs = [];
    let isCutOff = false;
    const options = await through(bed, onTestFinished, async (call) => {
      if (isWrite(call)) writesMs.push(performance.now());
      // The first read finds the lock, and the second starts the silence.
      const startsGap = call.url.pathname.endsWith("/leases/op") && readsMs.push(performance.now()) === 3;
      if (startsGap) {
        if (how === "paused") plugin.signal("SIGSTOP");
        else isCutOff = true;
        void sleep(GAP_MS).then(() => {
          isCutOff = false;
          plugin.signal("SIGCONT");
        });
      }
      await (isCutOff ? call.response.destroy() : call.relay());
    });
    const plugin = bed.spawn("release op --wait=false", options);
    exits(0, await plugin.finished());
    await expectOpen(bed, "lease", "op");
    expect(writesMs[0] - readsMs[1]).toBeGreaterThan(SILENCE_MS + GAP_MS - RETRIES_MS);
  });
});

test.concurrent("a release that is cut off until its fence runs out still reports it, and leaves no marker", async ({
  bed,
  onTestFinished,
}) => {
  await bed.leader("first", "op");
  await bed.elector("second", "op");
  let isFenced = false;
  const options = await through(bed, onTestFinished, async (call) => {
    if (isFenced && bed.judge.terms.length < 2) return call.response.destroy();
    const reply = await call.forward();
    if (isFenced || !isWrite(call) || reply.statusCode !== 200) return call.relay(reply);
    isFenced = true;
    return call.response.destroy();
  });
  expect(exits(0, await bed.run("release op --force", options))).toContain("lease/op released");
  await expectHandover(bed, "first", "second");
  expect(await bed.locks.marker("Lease", "op")).toBeUndefined();
});

describe.concurrent("on a server so slow that a refresh is always due, migrate", () => {
  test.for([
    { what: "ends", rest: "--now" },
    { what: "starts its upgrade command", rest: "-- true" },
  ])("$what", async ({ rest }, { bed, onTestFinished }) => {
    await bed.locks.lease("old", { holder: unique("unknown"), durationSeconds: 1 });
    exits(0, await bed.run("migrate old new --reserve-only"));
    await bed.elector("new", "new");
    const options = await through(bed, onTestFinished, ({ relay }) => sleep(600).then(() => relay()));
    exits(0, await bed.run(`migrate old new ${rest}`, options));
    expect(await bed.judge.term(1)).toBe("new");
  });
});

describe.concurrent("a continue token that expires", () => {
  /** The token for the third page of Leases expires, `times` times. */
  async function expiring(bed, onTestFinished, times) {
    for (const name of ["a", "b", "c"]) await bed.locks.lease(name, { holder: "" });
    const seen = { tokens: 0, expired: 0 };
    const options = await through(bed, onTestFinished, (call) => {
      shrinkPages(call);
      const isLaterPage = call.url.pathname.endsWith("/leases") && call.url.searchParams.has("continue");
      if (!isLaterPage || ++seen.tokens % 2 === 1 || seen.expired === times) return call.relay();
      seen.expired++;
      return FAULTS["expired continue token"].strike(call);
    });
    return { seen, options };
  }

  test("makes ls start again, and list each lock once", async ({ bed, onTestFinished }) => {
    const { seen, options } = await expiring(bed, onTestFinished, 1);
    expect(namesOf(await ls(bed, "", options))).toEqual(["a", "b", "c"]);
    expect(seen.expired).toBe(1);
  });

  test("every time is an error, and never a shorter list", async ({ bed, onTestFinished }) => {
    const { options } = await expiring(bed, onTestFinished, Number.POSITIVE_INFINITY);
    const run = await bed.run("ls", options);
    expect(exits(1, run)).toContain("Expired");
    expect(run.stdout).toBe("");
  });
});

test("a reply that is always cut short is an error, and never a shorter list", async ({ bed, onTestFinished }) => {
  await bed.locks.lease("op", { holder: "" });
  const random = new Random(1);
  const run = await bed.run(
    "ls",
    await through(bed, onTestFinished, (call) => FAULTS["cut reply"].strike(call, random)),
  );
  expect(exits(1, run)).toContain("error: the request to the server");
  expect(run.stdout).toBe("");
});

describe.concurrent.for([-9, 9])("a workstation clock that is %d hours off", (clockOffHours) => {
  test("changes no state and no age", async ({ bed }) => {
    await bed.locks.lease("held", { holder: unique("a"), durationSeconds: 3600, renewedSecondsAgo: 30 });
    await bed.locks.lease("stale", { holder: unique("b"), renewedSecondsAgo: 20.5 * 3600 });
    const table = exits(0, await bed.run("ls", on(bed, { clockOffHours })));
    expect(table).toMatch(/^held +lease +Held .* 1\dm +\d[\dms]* +\d[\dms]*$/m);
    expect(table).toMatch(/^stale +lease +Expired .* 20h +20h +\d[\dms]*$/m);
  });

  test("does not get into the record", async ({ bed }) => {
    await bed.locks.lease("op", { holder: unique("unknown"), durationSeconds: 1 });
    exits(0, await bed.run("release op --wait=false", on(bed, { clockOffHours })));
    const { renewTime } = await bed.locks.record("Lease", "op");
    expect(Math.abs(Date.parse(renewTime) - Date.now())).toBeLessThan(3_600_000);
  });
});

describe.concurrent.for([
  { stdout: "full", code: 1, says: /error: could not write the results: .*no space left/i },
  { stdout: "closed", code: 0, says: /^(?!.*error)/s },
  { stdout: "a broken pipe", code: 0, says: /^(?!.*error)/s },
])("when stdout is $stdout", ({ stdout, code, says }) => {
  test(`ls exits ${code}`, async ({ bed }) => {
    await bed.locks.lease("op", { holder: "" });
    const run = await bed.run("ls", on(bed, { stdout }));
    expect(exits(code, run)).toMatch(says);
    expect(run.stdout).toBe("");
  });

  test(`release finishes its work, and exits ${code}`, async ({ bed }) => {
    await bed.locks.lease("op", { holder: unique("unknown"), durationSeconds: 1 });
    expect(exits(code, await bed.run("release op --wait=false -o json", on(bed, { stdout })))).toMatch(says);
    await expectOpen(bed, "lease", "op");
  });
});

describe.concurrent("nesting beyond the limit", () => {
  const nested = (levels) => `${"[".repeat(levels)}${"]".repeat(levels)}`;
  const recordOfDepth = (levels) =>
    JSON.stringify({ ...clientGoRecord({ holder: "a", durationSeconds: 1 }), extra: "HERE" }).replace(
      '"HERE"',
      nested(levels - 1),
    );

  test("hides no other lock, and no command crashes or writes", async ({ bed }) => {
    // An object's annotations hold 256 KiB at most.
    await bed.locks.annotated("ConfigMap", "record", recordOfDepth(120_000));
    const annotations = { [MARKER_ANNOTATION]: `{"version":1,"displaced":${nested(120_000)}}` };
    await bed.locks.lease("marker", { holder: "a", metadata: { annotations } });
    await bed.locks.lease("sound", { holder: "" });

    expect(namesOf(await ls(bed))).toEqual(["marker", "record", "sound"]);
    for (const command of ["ls -o wide", "describe record", "describe marker -o json", "prune --dry-run"]) {
      exits(0, await bed.run(command));
    }
    expect(exits(5, await bed.run("check"))).toMatch(/record/);
    for (const name of ["record", "marker"]) {
      expect(await refused(bed, `release ${name} --force`)).toContain("we cannot tell");
      expect(await refused(bed, `migrate ${name} lease/new --now`)).toContain("we cannot tell");
    }
  });

  test("begins after 32 levels", async ({ bed }) => {
    await bed.locks.annotated("ConfigMap", "within", recordOfDepth(32));
    await bed.locks.annotated("ConfigMap", "beyond", recordOfDepth(33));
    await refused(bed, "release beyond");
    exits(0, await bed.run("release within --wait=false"));
    expect(JSON.stringify((await bed.locks.record("ConfigMap", "within")).extra)).toBe(nested(31));
  });
});
