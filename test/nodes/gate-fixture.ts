import { expect } from "vitest";
import { exits } from "../e2e/checks.ts";

const POLICIES = "/apis/admissionregistration.k8s.io/v1";

/** `migrate WORDS -o json -- COMMAND`, with time enough on a busy machine. */
export function migrate(bed, words, command = []) {
  const wrapped = command.length > 0 ? ["--", ...command] : [];
  return bed.spawn(["migrate", ...words.split(" "), "-o", "json", ...wrapped]).finished(280_000);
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

export async function gatesIn(bed) {
  const accounts = await bed.api.list("ServiceAccount", bed.namespace);
  return accounts.flatMap(({ metadata }) => JSON.parse(metadata.annotations?.["kubectl-leader/gate"] ?? "[]"));
}

/** A gate's own policy has its id in its name. */
export async function expectNoGate(bed, id = "none") {
  expect(await gatesIn(bed)).toEqual([]);
  const bindings = await bed.api.request("GET", `${POLICIES}/validatingadmissionpolicybindings`);
  const policies = await bed.api.request("GET", `${POLICIES}/validatingadmissionpolicies`);
  const isLeft = ({ metadata: { name }, spec }) =>
    name.startsWith("kubectl-leader-gate-") && (name.endsWith(id) || spec.paramRef?.namespace === bed.namespace);
  expect([...bindings.items, ...policies.items].filter(isLeft)).toEqual([]);
}
