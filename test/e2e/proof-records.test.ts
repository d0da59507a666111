/** Objects and answers that look like something that they are not. */

import { randomUUID } from "node:crypto";
import { describe, expect } from "vitest";
import { pathOf } from "../bed/api.ts";
import { minorOf } from "../bed/binaries.ts";
import { startControlPlane } from "../bed/control-plane.ts";
import { identityOf, microTime } from "../bed/locks.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { until } from "../bed/wait.ts";
import { exits, expectOpen, fenced, ls, refused, row } from "./checks.ts";
import { test, through } from "./fixture.ts";

describe.concurrent("a Lease that has a holder and no duration is a mutex, and is freed only", () => {
  function mutex(bed, holderIdentity) {
    const spec = { holderIdentity, acquireTime: microTime(new Date()) };
    return bed.api.create({ kind: "Lease", metadata: { namespace: bed.namespace, name: "state" }, spec });
  }

  test("once its Pod has ended", async ({ bed }) => {
    const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet() });
    await mutex(bed, identityOf(pod));
    expect(await refused(bed, "release state --wait=false")).toContain("--assume-stopped");
    await bed.workloads.endPod(pod);
    exits(0, await bed.run("release state --wait=false"));
    await expectOpen(bed, "lease", "state");
  });

  test("on the user's word, where it has no Pod", async ({ bed }) => {
    await mutex(bed, randomUUID());
    expect(await refused(bed, "release state --wait=false")).toContain("--assume-stopped");
    exits(0, await bed.run("release state --assume-stopped --wait=false"));
    await expectOpen(bed, "lease", "state");
  });
});

describe.concurrent("an empty ConfigMap that a finished Pod owns", () => {
  test("is no lock if it keeps a Job's result in an annotation", async ({ bed }) => {
    const template = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "example.invalid/app" }] } };
    const metadata = { namespace: bed.namespace, name: "count" };
    const pod = await bed.workloads.pod({ owner: await bed.api.create({ kind: "Job", metadata, spec: { template } }) });
    const annotations = { "example.com/rows-counted": "1042" };
    const result = await bed.api.patch(await bed.locks.forLife("result", pod), { metadata: { annotations } });
    await bed.workloads.endPod(pod, { phase: "Succeeded" });

    const listed = await ls(bed);
    exits(1, await bed.run("release configmap/result --wait=false"));
    expect(await bed.api.get(result)).toEqual(result);
    expect(listed).toEqual([]);
  });

  test("is still a lock with the annotations of a backup and a policy engine", async ({ bed }) => {
    const pod = await bed.workloads.pod({ owner: await bed.workloads.replicaSet() });
    const annotations = { "velero.io/backup-name": "nightly", "policies.kyverno.io/last-applied-patches": "{}" };
    const lock = await bed.api.patch(await bed.locks.forLife("op", pod), { metadata: { annotations } });
    await bed.workloads.endPod(pod);
    expect(await row(bed, "op")).toMatchObject({ style: "for-life", state: "Stuck" });
    exits(0, await bed.run("release op --wait=false"));
    expect(await bed.api.get(lock)).toBeUndefined();
  });
});

test.concurrent("a Java elector's target with a strategy is opened with an empty holder, not a null one", async ({
  bed: { cluster },
  skip,
  onTestFinished,
}) => {
  skip(minorOf(cluster.version) < 33, "coordinated election is not yet in beta");
  // Any other server drops the field. This one crashes on a null holder, so no other test shares it.
  const apiServerFlags = [
    "--feature-gates=CoordinatedLeaderElection=true",
    "--runtime-config=coordination.k8s.io/v1beta1=true",
  ];
  const plane = await startControlPlane({ version: cluster.version, apiServerFlags });
  onTestFinished(() => plane.stop());
  const bed = await Sandbox.create(plane.cluster);
  onTestFinished(() => bed.close());

  const { namespace } = bed;
  const leases = pathOf({ kind: "Lease", metadata: { namespace } });
  const spec = { holderIdentity: "vm", leaseDurationSeconds: 1, renewTime: microTime(new Date()) };
  await bed.api.request("POST", `${leases}?fieldManager=Kubernetes+Java+Client`, { metadata: { name: "old" }, spec });
  const strategy = "OldestEmulationVersion";
  await bed.api.create({ kind: "Lease", metadata: { namespace, name: "new" }, spec: { strategy } });

  exits(0, await bed.run("migrate old new --now --wait=false"));
  expect(await bed.locks.record("Lease", "new")).toMatchObject({ holderIdentity: "", strategy });
});

test.concurrent("an interrupted migration's advice keeps its flags, and of its command only the program", async ({
  bed,
}) => {
  await bed.locks.lease("old", { holder: "vm", durationSeconds: 2 });
  const flags = "--now --grace 120s --timeout 9m --successor-timeout 7s --ignore-not-found --context bed";
  const secrets = "--token=s3cret --password s3cret --set db.password=s3cret https://me:s3cret@example.invalid";
  const plugin = bed.spawn(`migrate old new ${flags} -- true upgrade --set replicas=3 ${secrets}`);
  await fenced(bed, plugin, "Lease", "old");

  const [, advice] = /to go on: +(kubectl leader .*)/.exec(exits(4, await plugin.kill("SIGINT")));
  const [ours, wrapped] = advice.split(" -- ");
  for (const flag of [
    /--now/,
    /--grace[= ](2m|120s)/,
    /--timeout[= ](9m|540s)/,
    /--successor-timeout[= ]7s/,
    /--ignore-not-found/,
    /--context[= ]bed/,
  ]) {
    expect(ours).toMatch(flag);
  }
  expect(wrapped).toBe("true REDACTED");
  expect(advice).not.toContain("s3cret");
});

test.concurrent("someone else's admission policy is not taken for ours", async ({ bed, skip }) => {
  skip(minorOf(bed.cluster.version) < 30, "there are no admission policies");
  const name = bed.namespace;
  await bed.unguarded();
  const rule = {
    apiGroups: ["coordination.k8s.io"],
    apiVersions: ["v1"],
    resources: ["leases"],
    operations: ["UPDATE"],
  };
  // Electors name no field manager, so this holds none of them back.
  const expression = "!has(request.options.fieldManager) || request.options.fieldManager == 'kubectl-leader'";
  const create = (plural, spec) =>
    bed.api.request("POST", `/apis/admissionregistration.k8s.io/v1/${plural}`, { metadata: { name }, spec });
  await create("validatingadmissionpolicies", {
    matchConstraints: { resourceRules: [rule] },
    validations: [{ expression, message: "only approved tools may edit Leases" }],
  });
  await create("validatingadmissionpolicybindings", {
    policyName: name,
    validationActions: ["Deny"],
    matchResources: { namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } } },
  });
  const path = `${pathOf(await bed.locks.lease("old", { holder: "vm" }))}?fieldManager=another&dryRun=All`;
  await until("the policy to be in force", () =>
    bed.api.request("PATCH", path, { spec: { holderIdentity: "b" } }, "application/merge-patch+json").then(
      () => false,
      (error) => error.message.includes("only approved tools"),
    ),
  );

  expect(await refused(bed, "migrate old new --reserve-only")).toContain("--allow-unguarded");
});

test.concurrent("a holder whose clock is slow stays Held where the server's version is forbidden", async ({
  bed,
  skip,
  onTestFinished,
}) => {
  skip(minorOf(bed.cluster.version) < 25, "the server keeps no time of a renewal");
  const lease = await bed.locks.lease("op", { holder: identityOf(await bed.workloads.pod()), durationSeconds: 300 });
  await bed.api.patch(lease, { spec: { renewTime: microTime(new Date(Date.now() - 600_000)) } });
  const options = await through(bed, onTestFinished, ({ url, response, relay }) =>
    url.pathname.startsWith("/version") ? response.writeHead(403).end() : relay(),
  );
  expect((await row(bed, "op", options)).state).toBe("Held");
});
