import { describe, expect } from "vitest";
import { gateNameOf } from "../../src/lock/gate.ts";
import { identityOf } from "../bed/locks.ts";
import { until } from "../bed/wait.ts";
import { exits, expectHandover, ls, namesOf } from "./checks.ts";
import { test } from "./fixture.ts";
import { printed, runningAs, withRole } from "./roles.ts";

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
  release: ["release op --wait=false"],
  "release --kinds configmaps --evict": [
    "release op-lock --wait=false",
    "release live --evict --dry-run=server",
    "release deploy/app --evict --dry-run",
  ],
  "release lease/op": ["release op --wait=false"],
  migrate: ["migrate op new --now --wait=false"],
  "migrate --kinds cm,ep": ["migrate cm/op-lock ep/next --now --wait=false"],
  "migrate cm/op-lock cm/next": ["migrate cm/op-lock cm/next --now --wait=false"],
  prune: ["prune --yes"],
  "diagnose release,prune": ["describe deploy/app", "release op --wait=false", "prune --yes"],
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
    ["release --kinds=cm", "delete configmaps", "release op-lock"],
    ["release --evict", "create pods/eviction", "release live --evict"],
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

const IMAGE = "--image example.invalid/kubectl-leader:v1";

/** Those of these requests that the server would allow. */
async function allowed(bed, { kubeconfig }, ...requests) {
  const answers = await Promise.all(requests.map((it) => bed.kubectl(`--kubeconfig ${kubeconfig} auth can-i ${it}`)));
  for (const { stdout } of answers) expect(stdout).toMatch(/^(yes|no)/);
  return requests.filter((_, index) => answers[index].code === 0);
}

describe.concurrent("D12: a role grants no more than its job needs", () => {
  const EVICT = "create pods --subresource=eviction";

  test.for(["release", "migrate", "prune"])("for %s -A, it writes no ConfigMap", async (purpose, { bed }) => {
    await scene(bed);
    const role = await withRole(bed, `${purpose} -A`);
    const writes = ["create", "patch", "delete"].flatMap((verb) => [`${verb} configmaps`, `${verb} endpoints`]);
    expect(await allowed(bed, role, ...writes, EVICT, "list leases")).toEqual(["list leases"]);
    const patch = `--kubeconfig ${role.kubeconfig} patch cm op-lock -p {"data":{"a":"b"}}`;
    expect(exits(1, await bed.kubectl(patch))).toContain("forbidden");
  });

  test("for gate, it deletes no account", async ({ bed }) => {
    const role = await withRole(bed, "gate");
    expect(await allowed(bed, role, "delete sa", EVICT, "patch cm", "create sa")).toEqual(["create sa"]);
  });

  test("for a workload's hooks, it touches no other account", async ({ bed }) => {
    const objects = await printed(bed, `job deploy/op ${IMAGE} --hooks helm -n ${bed.namespace}`);
    const role = await runningAs(bed, objects[0].metadata.name, objects);
    const own = `delete sa/${gateNameOf({ kind: "deployment", name: "op" })}`;
    expect(await allowed(bed, role, "delete sa/default", "patch sa/default", EVICT, "delete cm", own)).toEqual([own]);
    exits(0, await bed.kubectl("create sa other"));
    expect(exits(1, await bed.kubectl(`--kubeconfig ${role.kubeconfig} delete sa other`))).toContain("forbidden");
  });

  test("for a Job by name, it writes only those locks", async ({ bed }) => {
    const objects = await printed(bed, `job cm/old lease/new ${IMAGE} -n ${bed.namespace}`);
    const role = await runningAs(bed, objects[0].metadata.name, objects);
    const own = ["patch cm/old", "patch lease/new"];
    const others = ["get cm/other", "patch cm/other", "delete cm/other", "patch lease/other", "delete sa", EVICT];
    expect(await allowed(bed, role, ...own, ...others)).toEqual(own);
  });

  test("binds to a group", async ({ bed }) => {
    const run = await bed.run(`manifests rbac read release -n ${bed.namespace} --group oidc:sre`);
    exits(0, await bed.kubectl("apply -f -", run.stdout));
    const may = async (group) => (await bed.kubectl(`auth can-i patch leases --as me --as-group ${group}`)).code === 0;
    await until("its rights", () => may("oidc:sre"));
    expect(await may("oidc:dev")).toBe(false);
  });

  test.for([
    ["read --evict", "--evict goes only with"],
    ["release deploy/op", "a workload's name goes only with"],
    ["release --kinds secrets", "--kinds"],
    ["relase", "release"],
  ])("refuses `rbac %s`", async ([args, cause], { bed }) => {
    expect(exits(1, await bed.run(`manifests rbac ${args}`))).toContain(cause);
  });
});

describe.concurrent("manifests job", () => {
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
      const options = await runningAs(bed, objects[0].metadata.name, objects);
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

  test("G20: prints one set of hooks for Helm and Argo CD, each of which tries once within Helm's five minutes", async ({
    bed,
  }) => {
    const [helm, argocd] = await Promise.all(
      ["helm", "argocd"].map((tool) => printed(bed, `job deploy/op ${IMAGE} --hooks ${tool}`)),
    );
    expect(argocd).toEqual(helm);
    const jobs = helm.filter(({ kind }) => kind === "Job");
    expect(jobs.map(({ metadata }) => metadata.annotations["argocd.argoproj.io/hook"])).toEqual(["PreSync", "Sync"]);
    for (const { spec } of jobs) expect(spec).toMatchObject({ backoffLimit: 0, activeDeadlineSeconds: 285 });
  });

  test("gives each chart of a namespace a name of its own", async ({ bed }) => {
    const subjects = [
      "deploy/op",
      "deploy/web",
      "deploy/op deploy/web",
      "-l a=op",
      "-l b=op",
      "old new",
      `deploy/${"o".repeat(63)}`,
    ];
    const names = await Promise.all(
      subjects.map(async (it) => (await printed(bed, `job ${it} ${IMAGE}`))[0].metadata.name),
    );
    expect(names[0]).toBe("leader-op");
    expect(new Set(names).size).toBe(subjects.length);
    for (const name of names) expect(name).toMatch(/^leader-[a-z0-9-]{0,47}[a-z0-9]$/);
  });

  test("keeps a name that looks like a number as text, and refuses a template for an image", async ({ bed }) => {
    const objects = await printed(bed, `job 123 true ${IMAGE} --name 1e3`);
    expect(objects[0].metadata.name).toBe("1e3");
    expect(argsOf(objects.at(-1)).slice(1, 3)).toEqual(["123", "true"]);
    expect(exits(1, await bed.run("manifests job a b --image {{.Values}}"))).toContain("--image");
  });
});
