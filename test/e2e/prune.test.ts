import { describe, expect } from "vitest";
import { identityOf, microTime, wholeSecondTime } from "../bed/locks.ts";
import { ownerReference } from "../bed/workloads.ts";
import { exits, ls, namesOf, row } from "./checks.ts";
import { test } from "./fixture.ts";

const silentFor = (days, more = {}) => ({ holder: "retired", renewedSecondsAgo: days * 86_400, ...more });

/** Moves the server's time of the last renewal back. It ignores a write that changes only that, so the manager changes too. */
async function age(bed, name, days) {
  const lease = await bed.locks.get("Lease", name);
  const time = wholeSecondTime(new Date(Date.now() - days * 86_400_000));
  const aged = (entry) => (entry.operation === "Update" ? { ...entry, time, manager: `${entry.manager}-v1` } : entry);
  const { managedFields } = lease.metadata;
  // It keeps no such time for an object that was created empty.
  const change = managedFields
    ? { metadata: { managedFields: managedFields.map(aged) } }
    : { spec: { renewTime: microTime(new Date(time)) } };
  await bed.api.patch(lease, change);
}

describe.concurrent("prune", () => {
  test("previews the locks of retired revisions, and the command that it names deletes them", async ({ bed }) => {
    await bed.locks.lease("rev-1", silentFor(60));
    await bed.locks.timed("configmap+lease", "rev-2", silentFor(60));
    await bed.locks.lease("recent", silentFor(3));
    await bed.locks.lease("idle", silentFor(60, { holder: "" }));
    await bed.locks.lease("runs", silentFor(60, { holder: identityOf(await bed.workloads.pod()) }));
    expect((await row(bed, "rev-1")).state).toBe("Abandoned");

    const preview = exits(0, await bed.run("prune"));
    expect(preview).toMatch(
      /lease\/rev-1 +(59|60)d +delete\n.*configmap\/rev-2 +(59|60)d +delete\n2 locks would be deleted/,
    );
    for (const mode of ["client", "server"]) exits(0, await bed.run(`prune --yes --dry-run=${mode}`));
    expect(await bed.writes()).toEqual([]);

    exits(0, await bed.run(/kubectl leader (prune .*)/.exec(preview)[1]));
    expect(namesOf(await ls(bed))).toEqual(["idle", "recent", "runs"]);
    exits(0, await bed.run("prune --older-than 2d --yes"));
    expect(namesOf(await ls(bed))).toEqual(["idle", "runs"]);
  });

  test("keeps data, addresses, fences, and what someone manages or owns", async ({ bed }) => {
    const owner = ownerReference(await bed.workloads.deployment());
    const kept = {
      helm: { annotations: { "meta.helm.sh/release-name": "op" } },
      argo: { annotations: { "argocd.argoproj.io/tracking-id": "op" } },
      "argo-label": { labels: { "app.kubernetes.io/instance": "op" } },
      finalized: { finalizers: ["example.com/keep"] },
      labelled: { labels: { team: "shop" } },
      owned: { ownerReferences: [owner] },
      "owned-by-a-custom-kind": { ownerReferences: [{ ...owner, apiVersion: "example.com/v1", kind: "Widget" }] },
    };
    for (const [name, metadata] of Object.entries(kept)) await bed.locks.lease(name, silentFor(60, { metadata }));
    await bed.locks.timed("configmap", "data", silentFor(60, { content: { data: { job: "1" } } }));
    await bed.locks.timed("configmap", "binary", silentFor(60, { content: { binaryData: { job: "AA==" } } }));
    const subsets = [{ notReadyAddresses: [{ ip: "10.0.0.9" }], ports: [{ port: 80 }] }];
    await bed.locks.timed("endpoints", "addresses", silentFor(60, { content: { subsets } }));
    await bed.locks.lease("sealed", silentFor(60, { durationSeconds: 1 }));
    exits(0, await bed.run("migrate sealed open --now --wait=false"));
    await bed.locks.lease("plain", silentFor(60, { transitions: 3 }));

    const before = namesOf(await ls(bed));
    const run = await bed.run("prune --yes -o json");
    exits(0, run);
    expect(namesOf(await ls(bed))).toEqual(before.filter((name) => name !== "plain"));
    expect(JSON.parse(run.stdout).items).toContainEqual(
      expect.objectContaining({ name: "data", result: "kept", reason: "it holds data" }),
    );
  });

  test("D3: keeps a ConfigMap lock that has a database's state in another annotation", async ({ bed }) => {
    const metadata = { annotations: { "stolon-clusterdata": '{"master":"db-1"}' } };
    await bed.locks.timed("configmap", "stolon-cluster-db", silentFor(8, { metadata }));
    expect(exits(0, await bed.run("prune --yes"))).toContain("keep: it holds the annotation stolon-clusterdata");
    expect(await bed.writes()).toEqual([]);
  });

  test.for([
    ["apply", {}, "it holds the annotation kubectl.kubernetes.io/last-applied-configuration"],
    ["apply --server-side", { leaseDurationSeconds: 4 }, "kubectl has written to it"],
    ["create", {}, "a Role lets its program write it, and not create it again"],
  ])(
    "D4: keeps a Lease from `kubectl %s`, and deletes one that its elector made",
    async ([verb, spec, why], { bed }) => {
      const lease = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { name: "given" }, spec };
      exits(0, await bed.kubectl(`${verb} -f -`, JSON.stringify(lease)));
      exits(0, await bed.kubectl("create role op --verb=get,update --resource=leases --resource-name=given"));
      for (const name of ["given", "made"]) {
        await (await bed.leader(name, name)).kill();
        await age(bed, name, 8);
      }
      expect(exits(0, await bed.run("prune --yes"))).toContain(`keep: ${why}`);
      expect(namesOf(await ls(bed))).toEqual(["given"]);
    },
  );

  test("keeps every Lease where a Role may update any and create none", async ({ bed }) => {
    await bed.locks.lease("given", silentFor(60));
    exits(0, await bed.kubectl("create role op --verb=get,update --resource=leases"));
    expect(exits(0, await bed.run("prune --yes"))).toContain("keep: a Role lets");
  });

  test("without the right to list roles, deletes only a lock that has never changed hands", async ({ bed }) => {
    await bed.locks.lease("first", silentFor(60));
    await bed.locks.lease("later", silentFor(60, { transitions: 1 }));
    const resources = ["leases", "pods", "nodes"];
    const { kubeconfig } = await bed.account({ verbs: ["get", "list", "delete"], resources, clusterWide: true });
    expect(exits(0, await bed.run("prune --yes", { kubeconfig }))).toContain("keep: you may not list the roles");
    expect(namesOf(await ls(bed))).toEqual(["later"]);
  });

  test("spares a Lease that is renewed between the preview and the delete", async ({ bed }) => {
    const lease = await bed.locks.lease("revived", silentFor(60));
    await bed.locks.lease("dead", silentFor(60));
    const plugin = bed.spawn("prune", { terminal: true });
    await plugin.printed(/\[y\/N\]/);
    await bed.api.patch(lease, { spec: { renewTime: microTime(new Date()) } });
    plugin.type("y\n");
    expect(exits(0, await plugin.finished())).toMatch(/revived .* changed since the preview.*deleted 1 of 2/s);
    expect(namesOf(await ls(bed))).toEqual(["revived"]);
  });

  test("deletes nothing after a no, or where it cannot see whether the holder runs", async ({ bed }) => {
    await bed.locks.lease("dead", silentFor(60));
    const plugin = bed.spawn("prune", { terminal: true });
    await plugin.printed(/\[y\/N\]/);
    plugin.type("\n");
    exits(1, await plugin.finished());
    const { kubeconfig } = await bed.account({ verbs: ["get", "list", "delete"], resources: ["leases"] });
    expect(exits(0, await bed.run("prune --yes", { kubeconfig }))).toMatch(/could not see.*pods/);
    expect(await bed.writes()).toEqual([]);
  });
});
