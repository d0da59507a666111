import { expect } from "vitest";
import { accountFor, gatesIn, installGatePolicy } from "../bed/watcher.ts";
import { exits } from "../e2e/checks.ts";

const POLICIES = "/apis/admissionregistration.k8s.io/v1";

/** `migrate WORDS -o json -- COMMAND`, with time enough on a busy machine. */
export function migrate(bed, words, command = [], options = {}) {
  const wrapped = command.length > 0 ? ["--", ...command] : [];
  return bed.spawn(["migrate", ...words.split(" "), "-o", "json", ...wrapped], options).finished(400_000);
}

/** Upgrades behind a gate, which must succeed and leave none. Resolves to the locks in the result, by name. */
export async function upgrade(bed, app, words = `${app.kind ?? "deploy"}/op`, command = bed.applying(app)) {
  const run = await migrate(bed, words, command);
  exits(0, run);
  await expectNoGate(bed);
  const locks = JSON.parse(run.stdout).workloads.flatMap((workload) => workload.locks);
  return Object.fromEntries(locks.map((lock) => [lock.name, lock]));
}

export const changesOf = (locks) => Object.fromEntries(Object.values(locks).map(({ name, change }) => [name, change]));

export { gatesIn, installGatePolicy };

/** A gate's own policy has its id in its name, and says where that gate is stored. */
export async function expectNoGate(bed, id = "none") {
  expect(await gatesIn(bed)).toEqual([]);
  const bindings = await bed.api.request("GET", `${POLICIES}/validatingadmissionpolicybindings`);
  const policies = await bed.api.request("GET", `${POLICIES}/validatingadmissionpolicies`);
  const isLeft = ({ metadata: { name, annotations } }) =>
    name.startsWith("kubectl-leader-gate-") &&
    (name.endsWith(id) || annotations?.["kubectl-leader/gate-record"]?.startsWith(`${bed.namespace}/`));
  expect([...bindings.items, ...policies.items].filter(isLeft)).toEqual([]);
}

/** An account with the role that `manifests rbac gate` prints. */
export async function teamOf(bed, workload = "") {
  const { kubeconfig } = await accountFor(bed, `gate ${workload}`);
  return { kubeconfig };
}
