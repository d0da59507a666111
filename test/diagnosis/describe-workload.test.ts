import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect } from "vitest";
import { nodeWithLog } from "../bed/log-server.ts";
import { exits, expectHandover } from "../e2e/checks.ts";
import { described, follow, found, healthy, heldBy, unseenBy, workloadOf } from "../e2e/diagnosis.ts";
import { test } from "../e2e/fixture.ts";

const START_UP_MS = 32_000;
const ELECTS = { args: ["--leader-elect"] };
const MAY_LEAD = { verbs: ["get", "create", "update"], resources: ["leases"], clusterWide: true };

/** A Deployment with one running Pod and a service account of its own. */
async function app(bed, { rights = [MAY_LEAD], container = {}, node = undefined } = {}) {
  const account = await bed.account(...rights);
  const containers = [{ name: "main", image: "example.invalid/app", ...container }];
  const template = { spec: { serviceAccountName: account.name, containers } };
  const owner = await bed.workloads.replicaSet(
    await bed.api.patch(await bed.workloads.deployment(), { spec: { template } }),
  );
  return { account, pod: await bed.workloads.pod({ owner, node }), workload: workloadOf(owner) };
}

describe.concurrent("a workload that holds no lock", () => {
  test("probably shares one with another Deployment of its image", async ({ bed }) => {
    const [first, second] = [await app(bed), await app(bed)];
    await bed.leader("first", "op", { pod: first.pod });
    await bed.elector("second", "op", { pod: second.pod });
    const text = exits(0, await bed.run(`describe ${second.workload}`));
    expect(text).toMatch(/shared-lock: .*\(a guess; may be normal\)/);
    expect(text).toContain("a release will not help");
    const [{ advice }] = (await described(bed, second.workload)).findings;
    expect(await follow(bed, advice[1])).toContain(first.pod.metadata.name);
    await healthy(bed, second.workload);
  });

  test("D14: may lack the rights, which the advised commands grant", async ({ bed }) => {
    const { account, pod, workload } = await app(bed, { rights: [], container: ELECTS });
    await bed.elector("op", "op", { pod, kubeconfig: account.kubeconfig });
    expect(exits(0, await bed.run(`describe ${workload}`))).toContain(`may not get, create, update leases`);
    for (const step of (await found(bed, "missing-rights", workload)).advice) await follow(bed, step);
    await expectHandover(bed, "op");
    await healthy(bed, workload);
    for (const verb of ["create", "patch"])
      exits(0, await bed.kubectl(`auth can-i ${verb} events --as ${account.username}`));
  });

  test.for([
    [
      "arguments",
      (namespace) => ({ args: ["--leader-election-id", "op", `--leader-election-namespace=${namespace}`] }),
    ],
    [
      "environment",
      (value) => ({
        env: [
          { name: "LEASE_NAME", value: "op" },
          { name: "LEASE_NAMESPACE", value },
        ],
      }),
    ],
  ])("names the one that it wants in its %s", async ([, containerFor], { bed, elsewhere }) => {
    await heldBy(elsewhere, "op", await elsewhere.workloads.pod());
    const { workload } = await app(bed, { container: containerFor(elsewhere.namespace) });
    const message = expect.stringContaining(`name lease/op in ${elsewhere.namespace}`);
    expect((await described(bed, workload)).findings).toMatchObject([{ code: "shared-lock", guess: true, message }]);
  });

  test("names the one that it wants in its Role, which lacks a verb", async ({ bed, elsewhere }) => {
    const { account, workload } = await app(bed, { rights: [], container: ELECTS });
    const metadata = { namespace: elsewhere.namespace, name: "election" };
    const rules = [
      { apiGroups: ["coordination.k8s.io"], resources: ["leases"], resourceNames: ["op"], verbs: ["get", "update"] },
    ];
    await bed.api.create({ kind: "Role", metadata, rules });
    const subjects = [{ kind: "ServiceAccount", namespace: bed.namespace, name: account.name }];
    await bed.api.create({ kind: "RoleBinding", metadata, subjects, roleRef: { kind: "Role", name: "election" } });
    expect((await found(bed, "missing-rights", workload)).message).toContain(
      `may not create leases in ${elsewhere.namespace}`,
    );

    await heldBy(elsewhere, "op", await elsewhere.workloads.pod());
    expect((await found(bed, "shared-lock", workload)).message).toContain(
      `its role names lease/op in ${elsewhere.namespace}`,
    );
  });

  test("names the one that it wants in its log, which is no guess", async ({ bed, elsewhere, onTestFinished }) => {
    await heldBy(elsewhere, "op", await elsewhere.workloads.pod());
    let elector;
    const { node, close } = await nodeWithLog(bed, () => elector?.stderr ?? "");
    onTestFinished(close);
    const { pod, workload } = await app(bed, { node, container: { args: ["--election-id=misleading"] } });
    elector = await bed.elector("waiting", "op", { pod, namespace: elsewhere.namespace });
    const message = expect.stringContaining(`its log asks for lease/op in ${elsewhere.namespace}`);
    expect(await found(bed, "shared-lock", workload)).toMatchObject({ guess: false, message });
  });

  test("fails check once it has had time to take one", async ({ bed }) => {
    const { workload } = await app(bed, { container: { args: ["--election-id=op"] } });
    const description = await described(bed, workload);
    expect(description).toMatchObject({ findings: [{ code: "no-lock", early: true }], unseen: ["its logs"] });
    await sleep(START_UP_MS);
    expect((await found(bed, "no-lock", workload)).message).toContain(
      `lease/op in ${bed.namespace}, which does not exist`,
    );
  });

  test("that we can identify may yet hold one under a random identity", async ({ bed }) => {
    const { workload } = await app(bed);
    await bed.locks.lease("op", { holder: randomUUID(), durationSeconds: 3600 });
    expect(await described(bed, workload)).toMatchObject({ findings: [], unplaced: [{ name: "op" }] });
    await healthy(bed, workload);
  });

  test("that we may see is neither blamed nor passed", async ({ bed, elsewhere }) => {
    const { pod, workload } = await app(bed);
    await heldBy(elsewhere, "op", pod);
    await heldBy(bed, "another", (await app(bed)).pod);
    const resources = ["leases", "configmaps", "endpoints", "pods", "deployments", "replicasets"];
    const { kubeconfig } = await bed.account({ verbs: ["get", "list"], resources });
    expect(await unseenBy(bed, workload, { kubeconfig })).toContain("the locks in other namespaces");
    exits(0, await bed.run(`describe ${workload}`, { kubeconfig }));
  });
});
