/** These run after all others, one at a time. They list the whole cluster, flood the API server, or have 2 s for a reply. */

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { identityOf } from "../bed/locks.ts";
import { unique } from "../bed/names.ts";
import { answer } from "../bed/proxy.ts";
import { isWrite } from "../soak/faults.ts";
import { advisedBy, expectOpen, ls, namesOf } from "./checks.ts";
import { heldBy } from "./diagnosis.ts";
import { deployment, kubelet } from "./evictions.ts";
import { createLocks, DENIED, FIFTY, GOOD, makeTrouble } from "./fifty-locks.ts";
import { test, through } from "./fixture.ts";

test("ls -A takes one round of requests, and two if a holder's Pod must be read again", async ({
  bed,
  onTestFinished,
}) => {
  const [healthy, evicted, leaving] = [await deployment(bed), await deployment(bed), await deployment(bed)];
  const stale = { renewedSecondsAgo: 600 };
  await bed.workloads.endPod(evicted.pod, { reason: "Evicted" });
  await heldBy(bed, "healthy", healthy.pod);
  await heldBy(bed, "leaving", leaving.pod);
  await bed.locks.lease("evicted", { holder: identityOf(evicted.pod), ...stale });
  await bed.locks.lease("gone", { holder: unique(healthy.owner.metadata.name), ...stale });
  await bed.locks.lease("machine", { holder: "build-7" });

  let [rounds, round] = [0, undefined];
  const handle = async (call) => {
    round ??= sleep(1500).then(() => {
      round = undefined;
      rounds++;
    });
    await round;
    await call.relay();
  };
  const proxy = await through(bed, onTestFinished, handle, { hasHttp2: true });
  expect(namesOf(await ls(bed, "-A", proxy))).toEqual(
    expect.arrayContaining(["evicted", "gone", "healthy", "machine"]),
  );
  expect([rounds, proxy.connections()]).toEqual([1, 1]);
  await bed.api.delete(leaving.pod, 3600);
  await ls(bed, "-A", proxy);
  expect(rounds).toBe(1 + 2);
});

describe("each lock goes on by itself", () => {
  test("of 50, 35 open while 5 are slow, 5 throttled and 5 denied", async ({ bed, onTestFinished }) => {
    await createLocks(bed, FIFTY);
    let isBad = true;
    const options = await through(bed, onTestFinished, (call) =>
      isBad || call.url.pathname.includes("denied") ? makeTrouble(call) : call.relay(),
    );
    const release = bed.spawn(`release ${FIFTY.join(" ")} --wait=false`, options);
    await release.until("the good ones", () => release.stderr.match(/^opened lease\/good/gm)?.length === GOOD.length);
    for (const name of GOOD) await expectOpen(bed, "lease", name);
    isBad = false;
    const run = await release.finished();
    expect(run.code).not.toBe(0);
    for (const name of DENIED) expect(run.stderr).toMatch(new RegExp(`could not release.*${name}`));
    expect(advisedBy(run).join()).not.toContain("good");
  });

  test("an interrupted run first opens the lock that is proved", async ({ bed, onTestFinished }) => {
    const app = await deployment(bed);
    await heldBy(bed, "op", app.pod);
    kubelet(bed, app);
    let openings = 0;
    const options = await through(bed, onTestFinished, (call) => {
      if (!call.body.includes('"holderIdentity":""') || !isWrite(call) || openings++ > 0) return call.relay();
      release.signal("SIGINT");
      return sleep(300).then(() => answer(call, 503, "not now"));
    });
    const release = bed.spawn("release op --evict", options);
    expect((await release.finished()).stderr).toContain("lease/op is open");
    await expectOpen(bed, "lease", "op");
  });
});
