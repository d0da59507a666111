/** The reads that only a diagnosis, or `prune`, needs. */

import type { CoreV1Event, V1Role, V1RoleBinding } from "@kubernetes/client-node";
import { type Named, OBJECT_KINDS, type ObjectKind, type ObjectRef } from "../lock/object.ts";
import type { Pod, Revision } from "../lock/pod.ts";
import { parseTime } from "../lock/time.ts";
import { type Api, errorOf } from "./api.ts";
import { type Clues, FORBIDDEN, type LockEvent, unlessForbidden } from "./cluster.ts";
import type { Wire, WireObject } from "./decode.ts";
import { all, find } from "./objects.ts";
import { outlines, strayLeases } from "./reads.ts";
import { fieldSelector, pathOf, resourceOf } from "./resources.ts";

/** An elector says which lock it wants as it starts. */
const LOG_BYTES = 256 * 1024;
/** What became of that is at the end of a longer log. */
const LAST_LINES = 500;
/** The kubelet may be out of reach. */
const LOG_WAIT_MS = 5000;

export function cluesFrom(api: Api): Clues {
  return {
    eventsAbout: (place) => eventsAbout(api, place),
    revisionOf: (pod) => revisionOf(api, pod),
    logOf: (pod, container, previous) => logOf(api, pod, container, previous),
    grantedTo: (account) => grantedTo(api, account),
    writableOnly: (namespace) => writableOnly(api, namespace),
    outlines: (query) => outlines(api, query),
    strayLeases: (query) => strayLeases(api, query),
  };
}

async function eventsAbout(api: Api, { namespace, name }: Named): Promise<LockEvent[]> {
  const events = await all<Wire<CoreV1Event>>(api, "event", namespace, {
    fieldSelector: fieldSelector([["involvedObject.name", "=", name]]),
  });
  return events.map(({ involvedObject, lastTimestamp, eventTime, metadata, reason = "", message = "", ...event }) => ({
    kind: involvedObject.kind?.toLowerCase() ?? "",
    timeMs: parseTime(lastTimestamp ?? eventTime ?? metadata.creationTimestamp),
    createdMs: parseTime(metadata.creationTimestamp),
    count: event.count,
    reporter: event.source?.component || event.reportingComponent,
    node: event.source?.host || event.reportingInstance,
    reason,
    message,
  }));
}

async function revisionOf(api: Api, { workload, revision, namespace }: Pod): Promise<Revision | undefined> {
  if (!workload) return undefined;
  const kind = workload.kind === "deployment" ? "replicaset" : "controllerrevision";
  const name = workload.kind === "statefulset" ? revision : `${workload.name}-${revision}`;
  const found = await find<WireObject & { revision?: number }>(api, kind, { namespace, name });
  const createdMs = parseTime(found?.metadata?.creationTimestamp);
  const number = found?.revision ?? Number(found?.metadata?.annotations?.["deployment.kubernetes.io/revision"] ?? 0);
  return createdMs === undefined ? undefined : { createdMs, number };
}

async function logOf(api: Api, { namespace, name }: Named, container: string, previous = false): Promise<string> {
  const path = `${pathOf("pod", namespace, name)}/log`;
  const read = async (tailLines?: string) => {
    const query = { container, previous: previous ? "true" : undefined, limitBytes: `${LOG_BYTES}`, tailLines };
    const options = { accept: "application/json, */*", asText: true, onceWithinMs: LOG_WAIT_MS };
    const reply = await api.send({ method: "GET", path, query, ...options });
    if (reply.status >= 300) throw errorOf(reply);
    return String(reply.body);
  };
  const start = await read();
  return Buffer.byteLength(start) < LOG_BYTES ? start : `${start}\n${await read(`${LAST_LINES}`)}`;
}

async function grantedTo(api: Api, account: Named): Promise<ObjectRef[]> {
  const [everywhere, clusterWide] = await Promise.all([
    unlessForbidden(all<V1RoleBinding>(api, "rolebinding")),
    unlessForbidden(all<V1RoleBinding>(api, "clusterrolebinding")),
  ]);
  const bindings = [
    ...(everywhere === FORBIDDEN ? await all<V1RoleBinding>(api, "rolebinding", account.namespace) : everywhere),
    ...(clusterWide === FORBIDDEN ? [] : clusterWide),
  ].filter(({ subjects, metadata }) =>
    subjects?.some(
      ({ kind, name, namespace = metadata?.namespace }) =>
        kind === "ServiceAccount" && name === account.name && namespace === account.namespace,
    ),
  );
  const grants = bindings.map(async ({ roleRef: { kind, name }, metadata }) => {
    const namespace = metadata?.namespace ?? account.namespace;
    const role = await (kind === "Role"
      ? find<V1Role>(api, "role", { namespace, name })
      : unlessForbidden(find<V1Role>(api, "clusterrole", { namespace: "", name })));
    return role && role !== FORBIDDEN ? namedIn(role, namespace) : [];
  });
  return (await Promise.all(grants)).flat();
}

async function writableOnly(api: Api, namespace: string | undefined): Promise<ObjectRef[]> {
  const mayOnAny = ({ rules }: V1Role, wanted: string, kind: ObjectKind) =>
    rules?.some(
      ({ verbs, resources = [], resourceNames = [] }) =>
        resourceNames.length === 0 &&
        verbs.some((verb) => [wanted, "*"].includes(verb)) &&
        resources.some((resource) => [resourceOf(kind).resource, "*"].includes(resource)),
    );
  return (await all<V1Role>(api, "role", namespace)).flatMap((role) => {
    const place = role.metadata?.namespace ?? "";
    const kinds = OBJECT_KINDS.filter((kind) => mayOnAny(role, "update", kind));
    const written = [...namedIn(role, place), ...kinds.map((kind) => ({ kind, namespace: place, name: "" }))];
    return written.filter(({ kind }) => !mayOnAny(role, "create", kind));
  });
}

function namedIn({ rules }: V1Role, namespace: string): ObjectRef[] {
  return (rules ?? [])
    .filter(({ verbs }) => verbs.some((verb) => ["update", "patch", "*"].includes(verb)))
    .flatMap(({ resources = [], resourceNames = [] }) =>
      OBJECT_KINDS.filter((kind) => resources.includes(resourceOf(kind).resource)).flatMap((kind) =>
        resourceNames.map((name) => ({ kind, namespace, name })),
      ),
    );
}
