import { loadAll } from "js-yaml";
import { describe, expect } from "vitest";
import { helmBinary } from "../bed/binaries.ts";
import { PLUGIN_IMAGE } from "../bed/nodes/images.ts";
import { processesWith } from "../bed/nodes/terms.ts";
import { until } from "../bed/wait.ts";
import { exits, proofOf, statesOf } from "../e2e/checks.ts";
import { described } from "../e2e/diagnosis.ts";
import { expectVersions } from "../e2e/rollout-fixture.ts";
import { NEW, OLD, test } from "./fixture.ts";

const helm = await helmBinary();
const NEVER_READY = { ...NEW, readyAfterSeconds: Number.POSITIVE_INFINITY };

async function install(bed, app = OLD) {
  await bed.exec([helm, "install", "op", bed.chart(app), "--wait"]);
  await bed.judge.term(1);
}

/** The objects of `manifests job`, for a namespace that enforces the restricted level. */
async function jobObjects(bed, flags = "") {
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await bed.api.patch({ kind: "Namespace", metadata: { name: bed.namespace } }, { metadata: { labels } });
  const run = await bed.run(
    `manifests job old new --name leader-migration --image ${PLUGIN_IMAGE} -n ${bed.namespace} ${flags}`,
  );
  exits(0, run);
  return loadAll(run.stdout);
}

describe.concurrent("helm upgrade --rollback-on-failure", () => {
  test.for([
    ["before", "10s", ["v1"]],
    ["after", "60s", ["v1", "v2", "v1"]],
  ] as const)(
    "that gives up %s the handover ends with the old version leading",
    async ([, timeout, versions], { bed }) => {
      await install(bed);
      const upgrade = [helm, "upgrade", "op", bed.chart(NEVER_READY), "--rollback-on-failure", `--timeout=${timeout}`];
      const run = await bed.spawn(["migrate", "old", "new", "-o", "json", "--", ...upgrade]).finished(240_000);
      exits(1, run);
      const { message, standing } = JSON.parse(run.stdout);
      expect(message).toContain("the upgrade command exited with 1");
      expect(standing).toMatchObject([
        { name: "old", holder: expect.any(String), fence: null },
        { name: "new", holder: null },
      ]);
      await expectVersions(bed.judge, ...versions);
      const [before, last] = bed.judge.terms.slice(-2);
      if (last)
        console.log(
          `the old version led again ${((last.fromMs - before.toMs) / 1000).toFixed(1)}s after the new one ended`,
        );
    },
  );
});

describe.concurrent("the Job", () => {
  test("migrates as a user that is not root, with its own account, under the restricted level", async ({ bed }) => {
    await bed.deploy(OLD);
    const items = await jobObjects(bed);
    exits(0, await bed.kubectl("apply -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items })));
    await until("the reservation", () => bed.locks.marker("Lease", "new"));
    await bed.apply(NEW);
    exits(0, await bed.kubectl("wait job/leader-migration --for=condition=Complete --timeout=100s"));
    expect(exits(0, await bed.kubectl("logs job/leader-migration"))).toContain("lease/old is sealed");
    await expectVersions(bed.judge, "v1", "v2");
  });

  test("runs as Helm's hooks, and --undo is the way back after a rollback", async ({ bed }) => {
    await install(bed);
    await bed.exec([helm, "upgrade", "op", bed.chart(NEW, ...(await jobObjects(bed, "--hooks helm")))]);
    await expectVersions(bed.judge, "v1", "v2");

    await bed.exec([helm, "rollback", "op", "1", "--wait"]);
    exits(0, await bed.run("migrate deploy/op --undo"));
    await expectVersions(bed.judge, "v1", "v2", "v1");

    await bed.exec([helm, "rollback", "op", "2"]);
    await expectVersions(bed.judge, "v1", "v2", "v1", "v2");
    expect(await statesOf(bed, "old", "new")).toEqual(["Sealed", "Held"]);
  });
});

test.concurrent("a hostNetwork Deployment that is recreated is proved stopped by its old Pods' end", async ({
  bed,
}) => {
  const onHost = { replicas: 1, pod: { hostNetwork: true }, strategy: { type: "Recreate" } };
  await bed.deploy({ ...OLD, ...onHost });
  const upgrade = bed.applying({ ...NEW, ...onHost });
  expect(
    proofOf(await bed.run(["migrate", "old", "new", "--workload=deploy/op", "-o", "json", "--", ...upgrade])),
  ).toBe("termination");
  await expectVersions(bed.judge, "v1", "v2");
});

test.concurrent("describe reads the lock's name in a real log, the previous container's too", async ({
  bed,
  elsewhere,
}) => {
  await elsewhere.apply({ version: "v0", lock: "op", replicas: 1 });
  await elsewhere.judge.term(1);
  const app = { version: "v1", lock: "op", namespace: elsewhere.namespace, replicas: 1, idlesAfterRestart: true };
  const said = async () => JSON.stringify((await described(bed, "deploy/op")).findings);
  await bed.apply(app);
  await bed.rolledOut(app);
  const wanted = new RegExp(`its log asks for [^"]*op in ${elsewhere.namespace}`);
  await until("its log to be read", async () => wanted.test(await said()));

  const [pod] = await bed.api.list("Pod", bed.namespace);
  for (const pid of processesWith("environ", `POD_UID=${pod.metadata.uid}`)) process.kill(pid, "SIGKILL");
  await until("its restart", async () => {
    const [{ restartCount, state }] = (await bed.api.get(pod)).status.containerStatuses;
    return restartCount > 0 && state.running;
  });
  expect(await said()).toMatch(wanted);
});
