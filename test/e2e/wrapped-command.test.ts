/** What the command after `--` gets from the plugin, and what the plugin may say of it. */

import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import fc from "fast-check";
import { describe, expect } from "vitest";
import { identityOf } from "../bed/locks.ts";
import { exits, refused } from "./checks.ts";
import { test } from "./fixture.ts";

const MARKER = "zq7marker";

function scriptOf(bed, body) {
  const file = join(mkdtempSync(join(bed.cluster.dir, "script-")), "upgrade");
  writeFileSync(file, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return file;
}

async function stuckLease(bed, name) {
  const pod = await bed.workloads.pod();
  await bed.locks.lease(name, { holder: identityOf(pod), durationSeconds: 3600 });
  await bed.workloads.endPod(pod);
}

async function idleDeployment(bed, name) {
  const deployment = await bed.api.patch(await bed.workloads.deployment(name), { spec: { replicas: 0 } });
  await bed.api.setStatus(deployment, { observedGeneration: deployment.metadata.generation });
}

async function everythingStored(bed) {
  const kinds = ["Lease", "ConfigMap", "Event", "ServiceAccount"];
  const policies = bed.api.request("GET", "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies");
  return JSON.stringify(await Promise.all([policies, ...kinds.map((kind) => bed.api.list(kind, bed.namespace))]));
}

describe.concurrent("the arguments of the wrapped command", () => {
  test("D1: are in no advice, whatever they look like", async ({ bed }) => {
    await bed.locks.lease("old", { holder: "vm" });
    const args =
      "--set db.dsn=app:PW@tcp(db)/app --set hook=https://example.com/PW --set licence=PW -u deploy:PW -p PW";
    const said = exits(1, await bed.run(`migrate old new -- false ${args}`));
    expect(said).toContain("-- false REDACTED\n");
    expect(said).not.toContain("PW");
    expect(exits(1, await bed.run("migrate old new -- false REDACTED"))).toContain("put the real arguments");
  });

  test.for([
    ["--", `helm upgrade --set a=${MARKER}`],
    ["--", `TOKEN=${MARKER}`, "helm"],
    ["helm", `-p${MARKER}`],
  ])("are not repeated when the command is mistyped as %j", async (words, { bed }) => {
    expect(exits(1, await bed.run(["migrate", "old", "new", ...words]))).not.toContain(MARKER);
  });

  const around = fc.oneof(
    fc.constantFrom("", "-", "--", "--set=", "rollback ", "https://me@", '{"a":"', "'", "\n", "$(", "é"),
    fc.string({ maxLength: 12 }),
  );
  const marked = fc.array(
    fc.tuple(around, around).map((ends) => ends.join(MARKER)),
    { minLength: 1, maxLength: 6 },
  );
  const ENDINGS = {
    succeeds: { body: "exit 0", code: 0 },
    fails: { body: "exit 7", code: 1 },
    "is interrupted": { body: "kill -INT $PPID; sleep 30", code: 4 },
    "is dry": { body: "exit 0", code: 0, flags: ["--dry-run=server"] },
  };
  const cases = ["by name", "behind a gate"].flatMap((form) => Object.keys(ENDINGS).map((ending) => [form, ending]));

  test.for(cases)("are in no output and no object of a run %s that %s", async ([form, ending], { bed }) => {
    const { body, code, flags = [] } = ENDINGS[ending];
    const script = scriptOf(bed, body);
    let runs = 0;
    const property = fc.asyncProperty(marked, async (args) => {
      const name = `op-${runs++}`;
      await (form === "by name" ? stuckLease(bed, name) : idleDeployment(bed, name));
      const subject = form === "by name" ? [name, `${name}-v2`] : [`deploy/${name}`];
      const output = runs % 2 === 0 ? ["-o", "json"] : [];
      const run = await bed.run(["migrate", ...subject, "--wait=false", ...flags, ...output, "--", script, ...args]);
      expect(exits(code, run)).not.toContain(MARKER);
      expect(await everythingStored(bed)).not.toContain(MARKER);
    });
    await fc.assert(property, { numRuns: 4, endOnFailure: true });
  });
});

describe.concurrent("the wrapped command's cluster", () => {
  /** Its current context is `prod`. The namespaces tell the two apart, and `far` is a closed port on loopback. */
  function contexts(prod, staging) {
    const config = JSON.parse(readFileSync(prod.kubeconfig, "utf8"));
    const context = (name, namespace, cluster = "bed") => ({ name, context: { cluster, user: "bed", namespace } });
    config.clusters.push({ name: "far", cluster: { ...config.clusters[0].cluster, server: "https://127.0.0.1:1" } });
    config.contexts = [
      context("prod", prod.namespace),
      context("staging", staging.namespace),
      context("far", "a", "far"),
    ];
    const file = join(mkdtempSync(join(prod.cluster.dir, "config-")), "with space");
    writeFileSync(file, JSON.stringify({ ...config, "current-context": "prod" }));
    return file;
  }
  const UPGRADE = ["migrate", "absent", "new", "--ignore-not-found"];
  const MARK = ["kubectl", "create", "configmap", "upgraded"];
  const upgraded = (...beds) => Promise.all(beds.map(async (it) => !!(await it.locks.get("ConfigMap", "upgraded"))));

  test("D2: is the context that the plugin was given", async ({ bed, elsewhere }) => {
    const kubeconfig = contexts(bed, elsewhere);
    exits(0, await bed.run([...UPGRADE, "--context", "staging", "--", ...MARK], { kubeconfig }));
    expect(await upgraded(bed, elsewhere)).toEqual([false, true]);
  });

  test("is the kubeconfig that the plugin was given, in whatever folder the command works", async ({
    bed,
    elsewhere,
  }) => {
    const script = scriptOf(bed, `cd / && ${MARK.join(" ")}`);
    const [cwd, file] = [dirname(elsewhere.kubeconfig), elsewhere.kubeconfig.split("/").at(-1)];
    exits(0, await bed.run([...UPGRADE, "--kubeconfig", file, "--", script], { cwd }));
    expect(await upgraded(bed, elsewhere)).toEqual([false, true]);
  });

  test("is the one that its own flags name", async ({ bed, elsewhere }) => {
    const kubeconfig = contexts(bed, elsewhere);
    exits(0, await bed.run([...UPGRADE, "--context=staging", "--", ...MARK, "--context=prod"], { kubeconfig }));
    expect(await upgraded(bed, elsewhere)).toEqual([true, false]);
  });

  test("reaches it with no credential on disk, and leaves no file", async ({ bed, elsewhere }) => {
    const script = scriptOf(
      bed,
      `echo "$KUBECONFIG"; echo "helm:$HELM_KUBECONTEXT"; cat "$(echo "$KUBECONFIG" | cut -d: -f1)"; echo`,
    );
    const options = { kubeconfig: contexts(bed, elsewhere), env: { HELM_KUBECONTEXT: "far" } };
    const run = await bed.run([...UPGRADE, "--context=staging", "--", script], options);
    exits(0, run);
    const [files, helm, written] = run.stdout.split("\n");
    expect(JSON.parse(written)).toEqual({ apiVersion: "v1", kind: "Config", "current-context": "staging" });
    expect(helm).toBe("helm:");
    expect(files.split(delimiter).map(existsSync)).toEqual([false, true]);
  });

  test("must be ours, where it cannot be passed on", async ({ bed, elsewhere }) => {
    await bed.locks.lease("old", { holder: "vm" });
    const kubeconfig = contexts(bed, elsewhere);
    const migrate = (...flags) => ["migrate", "old", "new", "-n", bed.namespace, ...flags, "--", ...MARK];
    for (const flag of [`--server=${bed.cluster.server}`, "--cluster=bed"]) {
      expect(await refused(bed, migrate("--context=far", flag), { kubeconfig })).toContain(
        "its kubeconfig does not lead",
      );
    }
    expect(await refused(bed, migrate(), { kubeconfig, env: { HELM_KUBECONTEXT: "far" } })).toContain(
      "HELM_KUBECONTEXT",
    );
    expect(await upgraded(bed)).toEqual([false]);
    exits(0, await bed.run([...UPGRADE, `--server=${bed.cluster.server}/`, "--", ...MARK], { kubeconfig }));
    expect(await upgraded(bed)).toEqual([true]);
  });
});
