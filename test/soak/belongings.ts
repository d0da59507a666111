/** What the plugin must leave alone on a lock's objects. */

import { deepStrictEqual, ok } from "node:assert";
import type { Json } from "../bed/api.ts";
import { KINDS } from "../bed/locks.ts";
import type { Sandbox } from "../bed/sandbox.ts";
import type { LockPlan } from "./scenario.ts";

const CONTENT: Record<string, Json> = {
  ConfigMap: { data: { setting: "kept" }, binaryData: { blob: "AAEC" } },
  Endpoints: { subsets: [{ addresses: [{ ip: "10.1.2.3" }], ports: [{ port: 80 }] }] },
};

const belongingsOf = ({ metadata: { uid, labels, annotations }, data, binaryData, subsets }: Json) => ({
  uid,
  label: labels?.team,
  annotation: annotations?.note,
  data,
  binaryData,
  subsets,
});

/** Gives the lock's objects something to lose. The function that it returns throws if they have lost it. */
export async function furnish(bed: Sandbox, { name, style }: LockPlan): Promise<() => Promise<void>> {
  const metadata = { labels: { team: "shop" }, annotations: { note: "kept" } };
  const objects = await Promise.all(
    KINDS[style].map((kind) =>
      bed.api.patch({ kind, metadata: { namespace: bed.namespace, name } }, { metadata, ...CONTENT[kind] }),
    ),
  );
  return async () => {
    for (const before of objects) {
      const after = await bed.api.get(before);
      ok(after, `${before.kind} ${name} was deleted`);
      deepStrictEqual(belongingsOf(after), belongingsOf(before));
      ok(!(after.spec?.leaseTransitions < before.spec?.leaseTransitions), `the transitions of ${name} fell`);
    }
  };
}
