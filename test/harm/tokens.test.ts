import { expect, test } from "vitest";
import { until } from "../bed/wait.ts";
import { exits } from "../e2e/checks.ts";
import { expectVersions } from "../e2e/rollout-fixture.ts";
import { gatesIn } from "../nodes/gate-fixture.ts";
import { deployOnOwnPlane } from "./own-plane.ts";

const OLD = {
  version: "v1",
  runs: { main: "elector old", side: "idle" },
  replicas: 1,
  account: "op",
  stopDelaySeconds: 500,
};

test("P4: a gate stays for as long as a Pod that was deleted with a long grace period has its token", async ({
  onTestFinished,
}) => {
  const bed = await deployOnOwnPlane(OLD, onTestFinished);
  const [pod] = await bed.api.list("Pod", bed.namespace);
  const token = await bed.kubectl(`create token op --bound-object-kind=Pod --bound-object-name=${pod.metadata.name}`);
  exits(0, await bed.run("migrate deploy/op --reserve-only"));

  await bed.apply({ ...OLD, version: "v2", runs: "elector new", readyAfterSeconds: 5 });
  await until("a new Pod", async () => (await bed.api.list("Pod", bed.namespace)).length === 2);
  await bed.api.delete(pod, 600);
  await bed.workloads.setNodeReady(await bed.api.get({ kind: "Node", metadata: { name: pod.spec.nodeName } }), false);

  // By its spec's 30 s, the token would end after 100 s.
  const run = await bed.spawn("migrate deploy/op --timeout=125s").finished(150_000);
  exits(0, await bed.kubectl(`--token=${token.stdout.trim()} get lease/old`));
  expect(await gatesIn(bed)).toHaveLength(1);
  exits(4, run);
  await expectVersions(bed.judge, "v1", "v2");
});
