import { mkdtempSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { describe, expect, inject } from "vitest";
import { minorOf } from "../bed/binaries.ts";
import { Process } from "../bed/process.ts";
import { exits } from "./checks.ts";
import { test } from "./fixture.ts";

/** Runs a program with the plugin and its completer on the PATH, and returns the lines that it printed. */
async function linesOf(bed, argv) {
  const folder = mkdtempSync(join(bed.cluster.dir, "path-"));
  symlinkSync(resolve(process.env.KUBECTL_LEADER_TEST_PLUGIN || "bin/kubectl-leader"), join(folder, "kubectl-leader"));
  const completer = exits(0, await bed.run("completion kubectl"));
  writeFileSync(join(folder, "kubectl_complete-leader"), completer, { mode: 0o755 });
  const PATH = [folder, bed.cluster.bin, dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter);
  const run = await new Process(argv, { env: { PATH, HOME: folder, KUBECONFIG: bed.kubeconfig } }).finished();
  exits(0, run);
  return run.stdout.trimEnd().split("\n");
}

/** What kubectl's own completion script asks for at `kubectl leader LINE<TAB>`. */
const tab = (bed, line) => linesOf(bed, ["kubectl", "__complete", "leader", ...line.split(" ")]);

// kubectl asks its plugins from 1.26 on.
describe.concurrent.skipIf(minorOf(inject("cluster").version) < 26)("kubectl leader <TAB>", () => {
  test.for([
    ["re", ["release"]],
    ["manifests rbac m", ["migrate"]],
    ["release --fo", ["--force"]],
    ["ls -o y", ["yaml"]],
    ["ls --state=S", ["Stuck", "Sealed"]],
    ["--context ", ["bed"]],
    ["release ", ["lease/orders", "deployment/app"]],
    ["release or", ["orders"]],
    ["describe ", ["lease/orders", "deployment/app"]],
    ["migrate deploy/", ["deploy/app"]],
    ["release Leases/o", ["Leases/orders"]],
    ["describe sts/", []],
    ["release --context nowhere ", []],
  ])("after '%s'", async ([line, offers], { bed }) => {
    await bed.locks.lease("orders", { holder: "" });
    await bed.workloads.deployment("app");
    expect(await tab(bed, line)).toEqual([...offers, ":4"]);
  });

  test("offers namespaces, and the locks of the one that was typed", async ({ bed, elsewhere }) => {
    await elsewhere.locks.lease("there", { holder: "" });
    expect(await tab(bed, "ls -n test-")).toContain(elsewhere.namespace);
    expect(await tab(bed, `release -n ${elsewhere.namespace} `)).toEqual(["lease/there", ":4"]);
  });

  test("the bash script offers the same", async ({ bed }) => {
    await bed.locks.lease("orders", { holder: "" });
    const script = `source <(kubectl-leader completion bash); COMP_LINE='kubectl-leader who '; COMP_POINT=99
      _kubectl_leader; printf '%s\\n' "\${COMPREPLY[@]}"`;
    expect(await linesOf(bed, ["bash", "-c", script])).toEqual(["lease/orders"]);
  });
});
