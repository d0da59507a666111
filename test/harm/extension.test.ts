/** What gates do to a real extension API server that may not list ServiceAccounts. */

import { mkdtempSync } from "node:fs";
import { get } from "node:https";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Process } from "../bed/process.ts";
import { until } from "../bed/wait.ts";
import { exits } from "../e2e/checks.ts";
import { installGatePolicy, migrate } from "../nodes/gate-fixture.ts";
import { deployOnOwnPlane } from "./own-plane.ts";

/** The suite has a network of its own. */
const PORT = 18443;
const OLD = { version: "v1", runs: "elector old", replicas: 1, account: "op" };
const LOADS =
  "namespaces,mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings";

function isReady(): Promise<boolean> {
  return new Promise((done) => {
    const request = get({ host: "127.0.0.1", port: PORT, path: "/readyz", rejectUnauthorized: false }, (reply) =>
      done(reply.resume().statusCode === 200),
    );
    request.on("error", () => done(false));
  });
}

async function startExtension(bed) {
  const { name, username, kubeconfig } = await bed.account();
  exits(0, await bed.kubectl(`create clusterrole extension --verb=get,list,watch --resource=${LOADS}`));
  exits(0, await bed.kubectl(`create clusterrolebinding extension --clusterrole=extension --user=${username}`));
  bed.adopt(
    new Process([
      resolve("dist/extension"),
      ...["", "authentication-", "authorization-"].map((what) => `--${what}kubeconfig=${kubeconfig}`),
      ...[
        "--bind-address=127.0.0.1",
        `--secure-port=${PORT}`,
        `--cert-dir=${mkdtempSync(join(bed.cluster.dir, "extension-"))}`,
      ],
      ...[
        "--authentication-skip-lookup",
        "--enable-priority-and-fairness=false",
        "--disable-admission-plugins=MutatingAdmissionPolicy",
      ],
    ]),
  );
  await until("the extension server", isReady);
  return name;
}

/** As the aggregator would know it: an APIService, its Service, and a Pod with its account. */
async function register(bed, serviceAccountName) {
  const metadata = { name: "extension", namespace: bed.namespace, labels: { app: "extension" } };
  const version = {
    group: "example.com",
    version: "v1",
    groupPriorityMinimum: 100,
    versionPriority: 100,
    insecureSkipTLSVerify: true,
  };
  const items = [
    {
      apiVersion: "v1",
      kind: "Pod",
      metadata,
      spec: { serviceAccountName, containers: [{ name: "main", image: "idle:v1" }] },
    },
    { apiVersion: "v1", kind: "Service", metadata, spec: { selector: metadata.labels, ports: [{ port: 443 }] } },
    {
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: "v1.example.com" },
      spec: { ...version, service: { name: "extension", namespace: bed.namespace } },
    },
  ];
  exits(0, await bed.kubectl("create -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items })));
}

test("G14: an administrator's gate leaves it ready, and the installed policy comes with what it needs", async ({
  onTestFinished,
}) => {
  const bed = await deployOnOwnPlane(OLD, onTestFinished);
  const account = await startExtension(bed);

  exits(0, await migrate(bed, "deploy/op", bed.applying({ ...OLD, version: "v2", runs: "elector new" })));
  await sleep(3000);
  expect(await isReady()).toBe(true);

  // This one comes after the policy, so nothing could have provided for it.
  await installGatePolicy(bed);
  await until("it to turn unready", async () => !(await isReady()));
  await register(bed, account);
  const { findings } = JSON.parse((await bed.run("check -A -o json")).stdout);
  expect(findings.map(({ code }) => code)).toContain("policy-breaks-server");
  expect((await bed.run(`manifests policy --gates-in ${bed.namespace}`)).stderr).toContain(
    `gives that right to ${bed.namespace}/${account}`,
  );

  exits(
    0,
    await bed.kubectl("apply --validate=false -f -", (await bed.run("manifests policy --extension-servers")).stdout),
  );
  await until("it to be ready again", isReady, 120_000);
  expect((await bed.run("check -A")).stdout).not.toContain("extension API server");
});
