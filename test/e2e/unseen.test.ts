/** Exit 0 is a statement, so a command that could not see enough to make it says what it lacks. */

import { randomUUID } from "node:crypto";
import { describe, expect } from "vitest";
import { crashLooping, createApp, setContainer } from "../bed/apps.ts";
import { identityOf } from "../bed/locks.ts";
import { until } from "../bed/wait.ts";
import { exits } from "./checks.ts";
import { healthy, heldBy, unseenBy } from "./diagnosis.ts";
import { test } from "./fixture.ts";
import { withRole } from "./roles.ts";

const readerOf = (bed, resources) =>
  bed.account({ verbs: ["get", "list", "watch"], resources: resources.split(" "), clusterWide: true });

/** The built-in role. No controller runs here to fill it from its parts. */
async function viewer(bed) {
  const { name, username, kubeconfig } = await bed.account();
  const subject = `--serviceaccount=${bed.namespace}:${name}`;
  exits(0, await bed.kubectl(`create clusterrolebinding ${name} --clusterrole=system:aggregate-to-view ${subject}`));
  await until("its rights", async () => (await bed.kubectl(`auth can-i list pods --as ${username}`)).code === 0);
  return { kubeconfig };
}

const ROLES = {
  "the role view": viewer,
  "a role without Pods": (bed) => readerOf(bed, "leases configmaps endpoints deployments statefulsets daemonsets"),
};

async function app(bed) {
  const node = await bed.workloads.node();
  const { pods } = await createApp(bed, { name: "op", nodes: [node] });
  return { node: node.metadata.name, pod: pods[0] };
}

describe.concurrent("D5: check", () => {
  const cases = Object.keys(ROLES).flatMap((role) => ["", "-A", "deploy/op"].map((scope) => [role, scope]));

  test.for(cases)("with %s does not pass '%s' when nobody leads", async ([role, scope], { bed }) => {
    const { pod } = await app(bed);
    await bed.locks.lease("op", { holder: identityOf(pod), renewedSecondsAgo: 600 });
    await setContainer(bed, pod, "main", crashLooping());
    const { kubeconfig } = await ROLES[role](bed);
    const run = await bed.run(`check ${scope}`, { kubeconfig });
    expect(exits(5, run)).toMatch(role.includes("view") ? /leases/ : /pods/);
    // Other tests share the cluster, and one of their problems is reason enough to fail.
    if (scope === "-A") return;
    expect(run.stdout).toContain("kubectl leader manifests rbac diagnose -A");
    await unseenBy(bed, scope, { kubeconfig });
  });

  test.for(["read", "read -A", "diagnose", "diagnose -A"])("passes under the role for %s", async (purpose, { bed }) => {
    await heldBy(bed, "op", (await app(bed)).pod);
    await createApp(bed, { name: "web", nodes: [await bed.workloads.node()] });
    const role = await withRole(bed, purpose);
    for (const scope of ["", "deploy/op"]) await healthy(bed, scope, role);
  });
});

describe.concurrent("D6: release --node", () => {
  test("fails when our role hides the Leases", async ({ bed }) => {
    const { node, pod } = await app(bed);
    await heldBy(bed, "op", pod);
    const { kubeconfig } = await readerOf(bed, "pods nodes configmaps endpoints");
    const said = exits(1, await bed.run(`release --node ${node} -A --force`, { kubeconfig }));
    expect(said).toContain(`our rights hide leases, so a leader may be left on node ${node}`);
    expect(said).toContain("manifests rbac release -A");
  });

  test("is unfinished while a Pod on the Node could be a nameless holder", async ({ bed }) => {
    const { node } = await app(bed);
    // With two workloads, not even a guess places the holder.
    await createApp(bed, { name: "web", nodes: [await bed.workloads.node()] });
    await bed.locks.lease("election", { holder: randomUUID(), durationSeconds: 3600 });
    const role = await withRole(bed, "release -A");
    expect(exits(4, await bed.run(`release --node ${node} --force`, role))).toContain("release lease/election -n");
    const empty = await bed.workloads.node();
    exits(0, await bed.run(`release --node ${empty.metadata.name} --force`, role));
    expect((await bed.writes()).join()).not.toContain("leases");
  });
});
