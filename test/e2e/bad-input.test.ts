import { describe, expect } from "vitest";
import { identityOf } from "../bed/locks.ts";
import { exits } from "./checks.ts";
import { test } from "./fixture.ts";

/** Runs a command that must fail cleanly, and returns what it said. */
async function rejected(bed, args, options = {}) {
  const run = await bed.run(args, options);
  exits(1, run);
  expect(run.stdout).toBe("");
  expect(run.stderr).toMatch(/^error: /m);
  expect(await bed.writes()).toEqual([]);
  return run.stderr;
}

/** A lock that any accepted command would write to. */
async function stuckLease(bed, name = "op") {
  const pod = await bed.workloads.endPod(await bed.workloads.pod());
  await bed.locks.lease(name, { holder: identityOf(pod), durationSeconds: 3600, renewedSecondsAgo: 60 });
}

describe.concurrent("bad input gets one clear line, exit 1 and no write", () => {
  test.for([
    ["a name with a space", ["release", "my op"], /my op/],
    ["a name that is a path", "release lease/../op", /\.\.\/op/],
    ["a name with a query", "release lease/op?dryRun=All", /op\?dryRun/],
    ["a kind without a name", "release lease/", /name/i],
    ["an empty name", ["release", ""], /name|empty/i],
    ["an overlong name", `release ${"a".repeat(254)}`, /253|long/],
    ["an unknown kind", "release secret/op", /secret/],
    ["a malformed namespace", "release op -n a/b", /a\/b/],
    ["no lock", "release", /lock/i],
    ["a second lock that does not exist", "release op op2", /no lock named op2/],
    ["a malformed --timeout", "release op --timeout soon", /soon/],
    ["a negative --grace", "release op --grace=-5s", /-5s/],
    ["an unknown --dry-run", "release op --dry-run=maybe", /maybe/],
    ["an unknown --wait", "release op --wait=perhaps", /perhaps/],
    ["an unknown flag", "release op --froce", /--froce/],
    ["an unknown command", "relaese op", /relaese/],
    ["an unknown output format", "ls -o xml", /xml/],
    ["an unknown state", "ls --state Sleepy", /Sleepy/],
    ["a malformed selector", "ls -l a=(b", /selector|a=\(b/i],
    ["an unknown context", "ls --context nowhere", /nowhere/],
    ["a migration without a target", "migrate op", /target/i],
    ["a migration to itself", "migrate op op --now", /same|itself/i],
    ["a malformed target", "migrate op Not_A_Name --now", /Not_A_Name/],
    ["an unknown --to-style", "migrate op cm/new --now --to-style patroni", /patroni/],
    ["a --to-style that the kind cannot have", "migrate op new --now --to-style for-life", /configmap\/new/],
    ["flags that exclude each other", "migrate op new --now --reserve-only", /--reserve-only/],
  ])("%s", async ([, args, cause], { bed }) => {
    await stuckLease(bed);
    const [line, ...hints] = (await rejected(bed, args)).trimEnd().split("\n");
    expect(line).toMatch(cause);
    expect(hints.length).toBeLessThanOrEqual(2);
  });

  test("a missing lock, with the near names", async ({ bed }) => {
    await stuckLease(bed, "orders-operator");
    const message = await rejected(bed, "release orders-operater");
    for (const word of ["orders-operater", bed.namespace, "orders-operator"]) expect(message).toContain(word);
  });

  test("a bare name that fits two locks, with both", async ({ bed }) => {
    await stuckLease(bed);
    await bed.locks.forLife("op", await bed.workloads.pod());
    const message = await rejected(bed, "release op");
    for (const reference of ["lease/op", "configmap/op"]) expect(message).toContain(reference);
  });

  test("a ConfigMap that is no lock", async ({ bed }) => {
    await bed.api.create({
      kind: "ConfigMap",
      metadata: { namespace: bed.namespace, name: "settings" },
      data: { a: "b" },
    });
    expect(await rejected(bed, "release configmap/settings --assume-stopped")).toContain("settings");
  });

  test("no rights at all", async ({ bed }) => {
    await stuckLease(bed);
    const { kubeconfig } = await bed.account();
    for (const args of ["ls", "release op", "migrate op new --now"]) {
      expect(await rejected(bed, args, { kubeconfig })).toMatch(/forbidden|may not|cannot|not allowed/i);
    }
  });

  test("rights to read but not to write", async ({ bed }) => {
    await stuckLease(bed);
    const before = await bed.locks.get("Lease", "op");
    const resources = ["leases", "configmaps", "endpoints", "pods", "nodes"];
    const { kubeconfig } = await bed.account({ verbs: ["get", "list", "watch"], resources, clusterWide: true });
    expect(exits(1, await bed.run("release op", { kubeconfig }))).toMatch(/(update|patch).*lease/i);
    expect(await bed.api.get(before)).toEqual(before);
  });
});

describe.concurrent("without a cluster", () => {
  test.for([
    ["version", /\d+\.\d+\.\d+/],
    ["--help", /ls.*release.*migrate/s],
    ["release --help", /--assume-stopped.*kubectl leader options/s],
    ["options", /--namespace.*--as-group/s],
  ])("%s still answers", async ([args, answer], { bed }) => {
    const run = await bed.run(args, { kubeconfig: `${bed.cluster.dir}/no-such-kubeconfig` });
    exits(0, run);
    expect(run.stdout).toMatch(answer);
  });
});
