/** Finds out whether our admission policies are in force, by trying an elector's write as a dry run. */

import { GUARDED_LABEL, GUARDED_MESSAGE } from "../lock/fence.ts";
import { ELECTION_ANNOTATION } from "../lock/formats/annotation.ts";
import { isJsonObject } from "../lock/json.ts";
import { type Edit, FIELD_MANAGER, type ObjectRef } from "../lock/object.ts";
import { lasting, PREFERENCE_MESSAGE, withPreference } from "../lock/preference.ts";
import { formatTime, MINUTE_MS } from "../lock/time.ts";
import type { Api } from "./api.ts";
import { pathOf } from "./resources.ts";
import { MERGE_PATCH } from "./writes.ts";

const MANAGER = `${FIELD_MANAGER}-probe`;

/** A policy matches an object that has its label before the write or after it, so no fence need stand yet. */
export function isGuarded(api: Api, ref: ObjectRef): Promise<boolean | undefined> {
  return isDenied(api, ref, { labels: { [GUARDED_LABEL]: "true" } }, GUARDED_MESSAGE);
}

export function enforcesPreference(api: Api, ref: ObjectRef): Promise<boolean | undefined> {
  const nobody = lasting({ rule: "only", names: [] }, api.serverNowMs(), MINUTE_MS);
  return isDenied(api, ref, withPreference({}, nobody), PREFERENCE_MESSAGE);
}

async function isDenied(
  api: Api,
  { kind, namespace, name }: ObjectRef,
  { labels, annotations }: Edit,
  message: string,
) {
  const record = { holderIdentity: MANAGER, renewTime: formatTime(api.serverNowMs(), 6) };
  const { status, body } = await api.send({
    method: "PATCH",
    path: pathOf(kind, namespace, name),
    query: { fieldManager: MANAGER, dryRun: "All" },
    contentType: MERGE_PATCH,
    body:
      kind === "lease"
        ? { metadata: { labels, annotations }, spec: record }
        : { metadata: { labels, annotations: { ...annotations, [ELECTION_ANNOTATION]: JSON.stringify(record) } } },
  });
  if (status < 300) return false;
  // Another policy may deny the probe for a reason of its own, and let an elector's write through.
  return isJsonObject(body) && String(body.message).includes(message) ? true : undefined;
}
