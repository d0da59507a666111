/** These run after all others, one at a time. The first floods the API server, and the second has only 2 s for its replies. */

import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { answer } from "../bed/proxy.ts";
import { isWrite } from "../soak/faults.ts";
import { advisedBy, expectOpen } from "./checks.ts";
import { heldBy } from "./diagnosis.ts";
import { deployment, kubelet } from "./evictions.ts";
import { createLocks, DENIED, FIFTY, GOOD, makeTrouble } from "./fifty-locks.ts";
import { test, through } from "./fixture.ts";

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
