import { describe, expect } from "vitest";
import { exits, row } from "./checks.ts";
import { expectVersions, test } from "./rollout-fixture.ts";

const NEW = { version: "v2", runs: "elector new" };

test.concurrent.for(["for-life new", "elector new --style configmap"])(
  "D7: a rollout moves to a ConfigMap with no --to-style, for `%s`",
  async (runs, { bed }) => {
    await bed.deploy({ version: "v1", runs: "elector old", stopDelaySeconds: 6 });
    exits(0, await bed.run(["migrate", "old", "configmap/new", "--", ...bed.applying({ version: "v2", runs })]));
    await expectVersions(bed.judge, "v1", "v2");
  },
);

describe.concurrent("a rollout moves to a Lease", () => {
  test.for(["lease", "endpoints", "configmap+lease"])("from a %s lock", async (style, { bed }) => {
    const old = { version: "v1", runs: `elector old --style ${style}` };
    // Two electors that start together can each create one half of a pair, so one of them starts first.
    await bed.deploy({ ...old, replicas: 1 });
    await bed.deploy(old);
    expect(await row(bed, "old")).toMatchObject({ style, state: "Held" });
    const [leader] = bed.judge.leaders;
    const run = await bed.run(["migrate", "old", "lease/new", "-o", "json", "--", ...bed.applying(NEW)]);
    exits(0, run);
    await expectVersions(bed.judge, "v1", "v2");

    const [{ previous, proof, successor }] = JSON.parse(run.stdout).handovers;
    expect([`v1/${previous.pod.name}`, `v2/${successor.pod.name}`]).toEqual([leader, ...bed.judge.leaders]);
    expect(proof).toBe("termination");
    expect((await row(bed, "old")).state).toBe("Sealed");
  });

  test("of the ConfigMap's own name", async ({ bed }) => {
    await bed.deploy({ version: "v1", runs: "elector op --style configmap" });
    exits(
      0,
      await bed.run(["migrate", "configmap/op", "lease/op", "--", ...bed.applying({ ...NEW, runs: "elector op" })]),
    );
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("for each of a Pod's two locks", async ({ bed }) => {
    await bed.deploy({
      version: "v1",
      runs: { attacher: "elector attach --style configmap", resizer: "elector resize" },
    });
    for (const name of ["attacher", "resizer"]) await bed.judgeOf(name).term(1);
    const upgrade = bed.applying({ ...NEW, runs: { attacher: "elector attach-2", resizer: "elector resize-2" } });
    exits(0, await bed.run(["migrate", "attach=lease/attach-2", "resize=resize-2", "--", ...upgrade]));
    for (const name of ["attacher", "resizer"]) await expectVersions(bed.judgeOf(name), "v1", "v2");
  });

  // The old leader works on in its terminating Pod for longer than a new elector needs to take an open lock.
  test.for(["Deployment", "StatefulSet"])(
    "from a %s's for-life lock, once its owner has ended",
    async (kind, { bed }) => {
      const old = { kind, version: "v1", runs: "for-life old", stopDelaySeconds: 6 };
      // A StatefulSet replaces its first Pod last, so with that one leading, a new elector is waiting by then.
      await bed.deploy({ ...old, replicas: 1 });
      await bed.deploy(old);
      exits(0, await bed.run(["migrate", "configmap/old", "lease/new", "--", ...bed.applying({ ...NEW, kind })]));
      await expectVersions(bed.judge, "v1", "v2");
      expect((await row(bed, "old")).state).toBe("Sealed");
    },
  );
});
