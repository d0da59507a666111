/** What tests and benchmarks need of `migrate --watch`. */

import { loadAll } from "js-yaml";
import type { Json } from "./api.ts";
import type { Sandbox } from "./sandbox.ts";
import { until } from "./wait.ts";

export async function gatesIn(bed: Sandbox): Promise<Json[]> {
  const accounts = await bed.api.list("ServiceAccount", bed.namespace);
  return accounts.flatMap(({ metadata }) => JSON.parse(metadata.annotations?.["kubectl-leader/gate"] ?? "[]"));
}

export function untilGate(bed: Sandbox, what: string, holds: (gate: Json) => unknown, timeoutMs = 120_000) {
  return until(`a gate that ${what}`, async () => (await gatesIn(bed)).find(holds), timeoutMs);
}

/** It is idle and shares its lock, and the short deadline that it had until then no longer counts. */
export function untilAtRest(bed: Sandbox, lock: string) {
  return untilGate(bed, `shares ${lock}`, ({ shared, deadline, formerDeadline = deadline, attended, watcher }) => {
    const leftS = (Date.parse(formerDeadline) - Date.parse(attended)) / 1000;
    return deadline && shared?.name === lock && leftS > 3.5 * watcher?.everySeconds;
  });
}

export async function applyAll(bed: Sandbox, items: Json[], verb = "apply"): Promise<void> {
  const { code, stderr } = await bed.kubectl(`${verb} -f -`, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  if (code !== 0) throw new Error(stderr);
}

export async function manifestsOf(bed: Sandbox, words: string): Promise<Json[]> {
  const { code, stdout, stderr } = await bed.run(`manifests ${words}`);
  if (code !== 0) throw new Error(stderr);
  return loadAll(stdout);
}

/** Installs the policy for the gates of this namespace, and no other policy. */
export async function installGatePolicy(bed: Sandbox): Promise<void> {
  const all = await manifestsOf(bed, `policy --gates-in ${bed.namespace}`);
  const items = all.filter(({ metadata }) => metadata.name.includes("gates"));
  // Another test may create the policy at the same moment.
  await applyAll(bed, items).catch(() => applyAll(bed, items));
}

/** An account with the role that `manifests rbac` prints. */
export async function accountFor(bed: Sandbox, words: string) {
  const account = await bed.account();
  const [role, binding] = await manifestsOf(bed, `rbac ${words} -n ${bed.namespace} --service-account ${account.name}`);
  await applyAll(bed, [role, { ...binding, metadata: { ...binding.metadata, name: account.name } }]);
  const mayGate = () => bed.kubectl(`auth can-i create serviceaccounts --as ${account.username}`);
  await until("its rights", async () => (await mayGate()).code === 0);
  return account;
}
