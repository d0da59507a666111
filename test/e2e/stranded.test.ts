/** Once the plugin has written, every way out ends with a leader, or says how to get one. */

import { mkdtempSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { describe, expect } from "vitest";
import { writeKubeconfig } from "../bed/access.ts";
import { withFailingCredentialPlugin } from "../bed/credential-plugin.ts";
import { installWebhook } from "../bed/webhook.ts";
import { ownerReference } from "../bed/workloads.ts";
import { exits, expectHandover, refused } from "./checks.ts";
import { follow } from "./diagnosis.ts";
import { test } from "./fixture.ts";

describe.concurrent("a migration", () => {
  test("finishes when its source's namespace has been deleted", async ({ bed, elsewhere }) => {
    const old = await bed.leader("old", "old", {
      pod: await bed.workloads.pod({ owner: await bed.workloads.replicaSet() }),
    });
    const migrate = `migrate old new --to-namespace ${elsewhere.namespace}`;
    exits(0, await bed.run(`${migrate} --reserve-only`));
    await bed.elector("new", "new", { namespace: elsewhere.namespace });
    await bed.api.delete({ kind: "Namespace", metadata: { name: bed.namespace } });
    await bed.api.delete(await bed.locks.get("Lease", "old"));
    expect(exits(0, await bed.run(migrate))).toContain("gone with its namespace");
    expect(old.running).toBe(false);
    await expectHandover(bed, "old", "new");
  });

  test.for([
    ["clamps the duration", "change the lease duration"],
    ["strips annotations", "remove the annotation"],
    ["denies an empty holder", "a lock needs a holder"],
  ] as const)(
    "is refused before its first write by a webhook that %s",
    async ([kind, said], { bed, onTestFinished }) => {
      await bed.locks.lease("old", { holder: "vm" });
      onTestFinished(await installWebhook(bed, kind));
      expect(await refused(bed, "migrate old new --now")).toContain(said);
    },
  );

  test("goes on when the credential plugin fails to renew its token", async ({ bed }) => {
    await bed.leader("old", "old");
    exits(0, await bed.run("migrate old new --reserve-only"));
    await bed.elector("new", "new");
    const kubeconfig = withFailingCredentialPlugin(writeKubeconfig(bed.cluster, { namespace: bed.namespace }));
    expect(exits(0, await bed.run("migrate old new --now", { kubeconfig }))).toContain("the login service is down");
    await expectHandover(bed, "old", "new");
  });
});

describe.concurrent("the wrapped command", () => {
  test.for(["no-such-program", "./bare", "./bare/below", "./loop"])(
    "%s is refused before anything is reserved",
    async (command, { bed }) => {
      const cwd = mkdtempSync(join(bed.cluster.dir, "commands-"));
      writeFileSync(join(cwd, "bare"), "echo hello\n", { mode: 0o755 });
      symlinkSync("loop", join(cwd, "loop"));
      await bed.locks.lease("old", { holder: "vm" });
      const run = await bed.run(`migrate old new -o json -- ${command}`, { cwd });
      exits(1, run);
      expect(JSON.parse(run.stdout).message).toContain(`cannot start, so nothing was written: ${command} is`);
      expect(await bed.writes()).toEqual([]);
    },
  );

  /** A program that counts its signals, and takes a second to clean up. */
  const counting = (signal) => {
    const script = `let n = 0; process.on("${signal}", () => n++ || setTimeout(() => { console.log("got " + n); process.exit(); }, 1000));`;
    return [process.execPath, "-e", `${script} console.log("up"); setTimeout(() => {}, 100000)`];
  };

  test("gets one signal for one Ctrl-C on a terminal", async ({ bed }) => {
    await bed.locks.lease("old", { holder: "vm" });
    const plugin = bed.spawn(["migrate", "old", "new", "--yes", "--", ...counting("SIGINT")], { terminal: true });
    await plugin.printed(/^up/m);
    plugin.type("\x03");
    expect(exits(4, await plugin.finished())).toMatch(/got 1\b.*interrupted/s);
  });

  test.for([false, true])(
    "is stopped with its children at the timeout, on a terminal: %s",
    async (terminal, { bed }) => {
      await bed.locks.lease("old", { holder: "vm", durationSeconds: 1 });
      const words = [
        "migrate",
        "old",
        "new",
        "--yes",
        "--timeout=15s",
        "--",
        "sh",
        "-c",
        '"$@"; true',
        "sh",
        ...counting("SIGTERM"),
      ];
      expect(exits(4, await bed.run(words, { terminal }))).toMatch(/got 1\b.*timed out/s);
    },
  );
});

test.concurrent("a finalizer is named, and nothing is said to be released or deleted while it stays", async ({
  bed,
}) => {
  const finalizers = ["example.invalid/keep"];
  const owner = await bed.workloads.endPod(await bed.workloads.pod());
  const metadata = { namespace: bed.namespace, name: "op", finalizers, ownerReferences: [ownerReference(owner)] };
  await bed.api.create({ kind: "ConfigMap", metadata });
  await bed.locks.lease("retired", { holder: "vm", renewedSecondsAgo: 9e6, metadata: { finalizers } });

  expect(await refused(bed, "migrate configmap/op lease/new --now")).toContain(finalizers[0]);
  const release = await bed.run("release op -o json");
  expect(exits(3, release)).toContain(finalizers[0]);
  await follow(bed, JSON.parse(release.stdout).advice[0]);
  exits(0, await bed.run("release op --wait=false"));
  expect(exits(0, await bed.run("prune --yes"))).toContain(`keep: it holds the finalizer ${finalizers[0]}`);
});

test.concurrent("a holder cannot reorder a line of YAML", async ({ bed }) => {
  const holder = "vm\u202egnp.exe";
  await bed.locks.lease("op", { holder });
  const { stdout } = await bed.run("ls -o yaml");
  expect(stdout).not.toContain("\u202e");
  expect(load(stdout).items[0].holder.identity).toBe(holder);
});
