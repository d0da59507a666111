/** Every request that changes the cluster. None is ever repeated here. */

import * as v from "valibot";
import { fencePolicy } from "../lock/lock-policy.ts";
import { applyChange, type Change, FIELD_MANAGER, type LockObject, type Rehearsal } from "../lock/object.ts";
import type { Pod } from "../lock/pod.ts";
import { formatTime } from "../lock/time.ts";
import { type Api, bodyOf, DENIAL, errorOf, isNotFound } from "./api.ts";
import { type Cluster, ClusterError, type EventNote } from "./cluster.ts";
import { decodeLock, type WireObject } from "./decode.ts";
import { pathOf, typeOf } from "./resources.ts";
import type { Reply, Request } from "./transport.ts";

const TERMINATING = v.object({
  details: v.object({ causes: v.tuple([v.object({ reason: v.literal("NamespaceTerminating") })]) }),
});
export const MERGE_PATCH = "application/merge-patch+json";
const EVICTION_V1_SINCE = 22;
const MAX_EVENT_MESSAGE_LENGTH = 1024;

export async function write(api: Api, change: Change, dryRun = false): Promise<void> {
  await send(api, change, dryRun);
}

export async function rehearse(api: Api, change: Rehearsal): Promise<LockObject | undefined> {
  const stored = await send(api, change, true);
  return change.verb === "delete" ? undefined : decodeLock(change.ref.kind, stored);
}

async function send(api: Api, change: Change, dryRun: boolean): Promise<WireObject> {
  const reply = await api.send(requestFor(change, dryRun || "isRehearsal" in change ? "All" : undefined));
  const isCreate = change.verb === "create";
  if (isCreate && (isNotFound(reply) || v.is(TERMINATING, reply.body))) {
    throw new ClusterError("no-namespace", errorOf(reply).message);
  }
  if (isNotFound(reply)) throw new ClusterError("conflict", errorOf(reply).message);
  return bodyOf(reply);
}

function requestFor(change: Change, dryRun: "All" | undefined): Request {
  const { kind, namespace, name } = change.ref;
  const path = pathOf(kind, namespace, name);
  // Only a rehearsal goes without a version.
  const resourceVersion = change.verb === "create" || "isRehearsal" in change ? undefined : change.resourceVersion;
  if (change.verb === "delete") {
    const preconditions = { uid: change.uid, resourceVersion };
    return { method: "DELETE", path, query: { dryRun }, body: { preconditions, dryRun: dryRun && [dryRun] } };
  }
  const query = { fieldManager: FIELD_MANAGER, dryRun };
  const { spec, ...edited } = change.edit;
  if (change.verb === "patch") {
    const metadata = { ...edited, resourceVersion };
    return { method: "PATCH", path, query, contentType: MERGE_PATCH, body: { metadata, spec } };
  }
  const created = applyChange(undefined, change);
  const metadata = { namespace, name, labels: created?.labels, annotations: created?.annotations };
  return { method: "POST", path: pathOf(kind, namespace), query, body: { ...typeOf(kind), metadata, spec } };
}

export async function evict(api: Api, { namespace, name, uid }: Pod, dryRun = false): Promise<string | undefined> {
  const isOld = ((await api.minorVersion()) ?? EVICTION_V1_SINCE) < EVICTION_V1_SINCE;
  const reply = await api.send({
    method: "POST",
    path: `${pathOf("pod", namespace, name)}/eviction`,
    query: { dryRun: dryRun ? "All" : undefined },
    body: {
      apiVersion: isOld ? "policy/v1beta1" : "policy/v1",
      kind: "Eviction",
      metadata: { namespace, name },
      deleteOptions: { preconditions: { uid }, dryRun: dryRun ? ["All"] : undefined },
    },
  });
  // That Pod has gone, or given its name to another.
  if (reply.status < 300 || isNotFound(reply) || (reply.status === 409 && /UID/.test(errorOf(reply).message))) {
    return undefined;
  }
  const error = errorOf(reply);
  if (isRefusal(reply, error.message)) return error.message;
  throw reply.status === 409 ? new ClusterError("unavailable", error.message) : error;
}

/** Whether a budget or admission has decided against an eviction, so that asking again would not help. */
function isRefusal({ status, body }: Reply, message: string): boolean {
  if (status === 500) return /more than one PodDisruptionBudget/.test(message);
  if (status !== 429) return [400, 403, 422].includes(status) && !DENIAL.test(message);
  // The server uses a budget's words for one whose status is out of date, and for a Pod that changed meanwhile.
  return /disruption budget|denied the request/.test(message) && !/still being processed/.test(JSON.stringify(body));
}

export async function installFencePolicy(api: Api, dryRun = false): ReturnType<Cluster["installFencePolicy"]> {
  const [policy, binding] = fencePolicy();
  const query = { fieldManager: FIELD_MANAGER, dryRun: dryRun ? "All" : undefined };
  let wasMissing = false;
  for (const [kind, body] of [
    ["policy", policy],
    ["binding", binding],
  ] as const) {
    const reply = await api.send({ method: "POST", path: pathOf(kind), query, body });
    if (reply.status < 300) wasMissing = true;
    else if (errorOf(reply).trouble === "unavailable") throw errorOf(reply);
    else if (reply.status !== 409) return "refused";
  }
  return wasMissing ? "created" : "there";
}

export async function recordEvent(api: Api, on: LockObject, { reason, message, isWarning }: EventNote): Promise<void> {
  const { kind, namespace, name, uid } = on;
  const user = await api.username();
  const now = formatTime(api.serverNowMs());
  const body = {
    metadata: { namespace, generateName: `${name.slice(0, 200).replace(/[.-]+$/, "")}-` },
    involvedObject: { ...typeOf(kind), namespace, name, uid },
    type: isWarning ? "Warning" : "Normal",
    reason,
    message: `${user ? `by ${user}: ` : ""}${message}`.slice(0, MAX_EVENT_MESSAGE_LENGTH),
    source: { component: FIELD_MANAGER },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  await api.json({ method: "POST", path: pathOf("event", namespace), query: { fieldManager: FIELD_MANAGER }, body });
}
