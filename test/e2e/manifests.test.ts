import { loadAll } from "js-yaml";
import { describe, expect } from "vitest";
import { writeKubeconfig } from "../bed/access.ts";
import { pathOf } from "../bed/api.ts";
import { identityOf } from "../bed/locks.ts";
import { until } from "../bed/wait.ts";
import { exits, expectHandover, ls, namesOf } from "./checks.ts";
import { test } from "./fixture.ts";

async function printed(bed, args) {
  const run = await bed.run(`manifests ${args}`);
  exits(0, run);
  return loadAll(run.stdout);
}

/** Applies these objects, and returns options for a run as the service account `name`. */
async function runningAs(bed, name, objects) {
  exits(0, await bed.kubectl("apply -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items: objects })));
  const account = { kind: "ServiceAccount", metadata: { namespace: bed.namespace, name } };
  const { status } = await bed.api.request("POST", `${pathOf(account)}/token`, { spec: {} });
  const user = `system:serviceaccount:${bed.namespace}:${name}`;
  for (const { metadata } of objects.filter(({ kind }) => kind.endsWith("Binding"))) {
    const resourceAttributes = { namespace: metadata.namespace ?? bed.namespace, verb: "get", resource: "pods" };
    await until("its rights", async () => {
      const review = { spec: { user, resourceAttributes } };
      return (await bed.api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)).status
        .allowed;
    });
  }
  return { kubeconfig: writeKubeconfig(bed.cluster, { token: status.token, namespace: bed.namespace }) };
}

/** `lacking` is a verb and a resource to take away. */
async function withRole(bed, purpose, lacking = "") {
  const [role, binding] = await printed(bed, `rbac ${purpose} -n ${bed.namespace} --service-account ci`);
  role.rules = role.rules
    .flatMap((rule) => rule.resources.map((resource) => ({ ...rule, resources: [resource] })))
    .map((rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => `${verb} ${rule.resources}` !== lacking) }))
    .filter(({ verbs }) => verbs.length > 0);
  role.metadata.name = binding.metadata.name = binding.roleRef.name = bed.namespace;
  return runningAs(bed, "ci", [{ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "ci" } }, role, binding]);
}

/** A stuck Lease, a stuck for-life lock and an abandoned Lease. */
async function scene(bed) {
  const deployment = await bed.workloads.deployment("app");
  const owner = await bed.workloads.replicaSet(deployment);
  const [dead, live] = [
    await bed.workloads.endPod(await bed.workloads.pod({ owner })),
    await bed.workloads.pod({ owner }),
  ];
  await bed.locks.lease("op", { holder: identityOf(dead), durationSeconds: 3600, renewedSecondsAgo: 60 });
  await bed.locks.lease("live", { holder: identityOf(live), durationSeconds: 3600 });
  await bed.locks.forLife("op-lock", dead);
  await bed.locks.lease("retired", { holder: "vm", renewedSecondsAgo: 9e6 });
}

const COMMANDS = {
  read: ["ls", "who live", "who deploy/app", "describe op", "describe deploy/app"],
  diagnose: ["describe deploy/app"],
  release: [
    "release op --wait=false",
    "release op-lock --wait=false",
    "release live --evict --dry-run=server",
    "release deploy/app --evict --dry-run",
  ],
  migrate: ["migrate op new --now --wait=false", "migrate cm/op-lock ep/next --now --wait=false"],
  prune: ["prune --yes"],
};

describe.concurrent("under exactly the role that manifests rbac prints", () => {
  const cases = [...Object.keys(COMMANDS).map((purpose) => [purpose, ""]), ["read", "-A"], ["prune", "-A"]];
  test.for(cases)("for %s %s, its commands work", async ([purpose, scope], { bed }) => {
    await scene(bed);
    const options = await withRole(bed, `${purpose} ${scope}`);
    for (const args of COMMANDS[purpose]) {
      const said = exits(0, await bed.run(args, options));
      expect(said, args).not.toMatch(scope ? /not allowed/ : new RegExp(`not allowed to .* in ${bed.namespace}`));
    }
    if (purpose === "read") expect(exits(5, await bed.run("check", options))).toContain("stuck: lease/op");
    if (purpose === "prune" && scope) expect(namesOf(await ls(bed))).not.toContain("retired");
  });

  test.for([
    ["read", "list leases", "ls"],
    ["read", "list events", "describe op"],
    ["read", "get leases", "who live"],
    ["release", "patch leases", "release op"],
    ["release", "delete configmaps", "release op-lock"],
    ["release", "create pods/eviction", "release live --evict"],
    ["release", "watch pods", "release op --wait=false"],
    ["release", "create events", "release op --wait=false"],
    ["migrate", "create leases", "migrate op new --now"],
    ["prune", "delete leases", "prune --yes"],
  ])("for %s, less %s, `%s` names that", async ([purpose, lacking, args], { bed }) => {
    await scene(bed);
    const { stderr } = await bed.run(args, await withRole(bed, `${purpose} -A`, lacking));
    expect(stderr).toMatch(new RegExp(lacking.replace(" ", ' (resource ")?')));
  });
});

describe.concurrent("manifests job", () => {
  const IMAGE = "--image example.invalid/kubectl-leader:v1";
  const argsOf = (job) => job.spec.template.spec.containers[0].args;

  test.for(["", "--hooks helm", "--hooks argocd"])(
    "'%s' is accepted, and its commands migrate",
    async (hooks, { bed, elsewhere }) => {
      const pod = await bed.workloads.pod({
        owner: await bed.workloads.replicaSet(await bed.workloads.deployment("app")),
      });
      const old = await bed.leader("old", "old", { pod });
      const objects = await printed(
        bed,
        `job old new ${IMAGE} ${hooks} -n ${bed.namespace} --to-namespace ${elsewhere.namespace}`,
      );
      const options = await runningAs(bed, "leader-migration", objects);
      const jobs = objects.filter(({ kind }) => kind === "Job");
      expect(jobs).toHaveLength(hooks ? 2 : 1);
      if (hooks) exits(0, await bed.run(argsOf(jobs[0]), options));
      const last = bed.spawn(argsOf(jobs.at(-1)), options);
      await last.printed(/waiting for a new Pod/);

      const deployment = await bed.api.get({ kind: "Deployment", metadata: { namespace: bed.namespace, name: "app" } });
      const next = await bed.workloads.pod({ owner: await bed.workloads.replicaSet(deployment, 2) });
      await bed.elector("new", "new", { pod: next, namespace: elsewhere.namespace });
      await old.kill();
      await bed.api.delete(await bed.workloads.endPod(pod));
      exits(0, await last.finished());
      await expectHandover(bed, "old", "new");
    },
  );

  test("keeps a name that looks like a number as text, and refuses a template for an image", async ({ bed }) => {
    const objects = await printed(bed, `job 123 true ${IMAGE} --name 1e3`);
    expect(objects[0].metadata.name).toBe("1e3");
    expect(argsOf(objects.at(-1)).slice(1, 3)).toEqual(["123", "true"]);
    expect(exits(1, await bed.run("manifests job a b --image {{.Values}}"))).toContain("--image");
  });
});
