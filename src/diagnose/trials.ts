/** Asks the server what a write to a lock meets on its way, by a dry run. */

import { DENIAL } from "../kube/api.ts";
import { type Cluster, ifAble, isTrouble } from "../kube/cluster.ts";
import type { Lock } from "../lock/lock.ts";
import { SECOND_MS } from "../lock/time.ts";
import type { Trial } from "./rules/observations.ts";

/** A usual write takes a hundredth of this. */
const SLOW_MS = 2 * SECOND_MS;

/** Undefined if it goes well, or if we lack the right. */
export async function tryWriting(cluster: Cluster, { parts: [{ ref, object }] }: Lock): Promise<Trial | undefined> {
  const change = object ? ({ verb: "patch", resourceVersion: "" } as const) : ({ verb: "create" } as const);
  const startedMs = performance.now();
  const error = await cluster.rehearse({ ...change, ref, edit: {}, isRehearsal: true }).then(
    () => undefined,
    (thrown) => (isTrouble(thrown) ? thrown : Promise.reject(thrown)),
  );
  const ms = performance.now() - startedMs;
  const isOfAdmission = error && !DENIAL.test(error.message) && /webhook "|AdmissionPolicy '/.test(error.message);
  if (!isOfAdmission && ms < SLOW_MS) return undefined;
  const all = (await ifAble(cluster.webhooksOn({ ...ref, labels: object?.labels ?? {} }))) ?? [];
  const webhooks = isOfAdmission ? all.filter(({ name }) => error.message.includes(`"${name}"`)) : all;
  return { ms, objection: isOfAdmission ? error.message : undefined, webhooks };
}
