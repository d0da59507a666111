/** The reads that only a diagnosis, or `prune`, needs. */

import type { CoreV1Event, V1Role, V1RoleBinding } from "@kubernetes/client-node";
import { LOG_GAP } from "../lock/election-log.ts";
import { type Named, OBJECT_KINDS, type ObjectKind, type ObjectRef } from "../lock/object.ts";
import type { Pod, Revision } from "../lock/pod.ts";
import { parseTime } from "../lock/time.ts";
import { type Api, errorOf } from "./api.ts";
import { type Clues, ClusterError, FORBIDDEN, ifAllowed, type LockEvent, unlessForbidden } from "./cluster.ts";
import { controllerOf, type Wire, type WireObject } from "./decode.ts";
import { all, find } from "./objects.ts";
import { outlines, specs, strayLeases } from "./reads.ts";
import { covers, fieldSelector, pathOf, type ResourceKind, resourceOf } from "./resources.ts";
import { webhooksOn } from "./webhooks.ts";

/** An elector says which lock it wants as it starts. */
const LOG_BYTES = 256 * 1024;
/** What became of that is at the end of a longer log. */
const LAST_LINES = 500;
const FEWER_LINES = 20;
/** A kubelet can answer so, with a success. */
const NO_LOG = /^unable to retrieve container logs for /;
/** The kubelet may be out of reach. */
const LOG_WAIT_MS = 5000;

export function cluesFrom(api: Api): Clues {
  return {
    eventsAbout: (place) => eventsAbout(api, place),
    revisionOf: (pod) => revisionOf(api, pod),
    logOf: (pod, container, previous) => logOf(api, pod, container, previous),
    grantedTo: (account) => grantedTo(api, account),
    writableOnly: (namespace) => writableOnly(api, namespace),
    clusterRolesOf: async (account) =>
      (await all<V1RoleBinding>(api, "clusterrolebinding")).filter(isOf(account)).map(({ roleRef }) => roleRef.name),
    specs: (namespace) => specs(api, namespace),
    leaseWriters: (namespace) => leaseWriters(api, namespace),
    webhooksOn: (ref) => webhooksOn(api, ref),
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
  const kind = ["deployment", "replicaset"].includes(workload.kind) ? "replicaset" : "controllerrevision";
  const name = { statefulset: revision, replicaset: workload.name }[workload.kind] ?? `${workload.name}-${revision}`;
  const found = await find<WireObject & { revision?: number }>(api, kind, { namespace, name });
  const createdMs = parseTime(found?.metadata?.creationTimestamp);
  const number = found?.revision ?? Number(found?.metadata?.annotations?.["deployment.kubernetes.io/revision"] ?? 0);
  return createdMs === undefined ? undefined : { createdMs, number, owner: controllerOf(found?.metadata ?? {}) };
}

async function logOf(api: Api, { namespace, name }: Named, container: string, previous = false): Promise<string> {
  const path = `${pathOf("pod", namespace, name)}/log`;
  const read = async (tailLines?: string) => {
    const query = {
      container,
      previous: previous ? "true" : undefined,
      limitBytes: `${LOG_BYTES}`,
      tailLines,
      timestamps: "true",
    };
    const options = { accept: "application/json, */*", asText: true, onceWithinMs: LOG_WAIT_MS };
    const reply = await api.send({ method: "GET", path, query, ...options });
    if (reply.status >= 300) throw errorOf(reply);
    const text = String(reply.body);
    if (NO_LOG.test(text)) throw new ClusterError("unavailable", "the kubelet has no such log");
    // The limit cuts off the newest end, in the middle of a line.
    const isCut = Buffer.byteLength(text) >= LOG_BYTES;
    return { isCut, text: isCut ? `${text.slice(0, text.lastIndexOf("\n") + 1)}${LOG_GAP}\n` : text };
  };
  const start = await read();
  if (!start.isCut) return start.text;
  const end = await read(`${LAST_LINES}`);
  return start.text + (end.isCut ? await read(`${FEWER_LINES}`) : end).text;
}

function isOf(account: Named) {
  return ({ subjects, metadata }: V1RoleBinding) =>
    subjects?.some(
      ({ kind, name, namespace = metadata?.namespace }) =>
        kind === "ServiceAccount" && name === account.name && namespace === account.namespace,
    );
}

async function grantedTo(api: Api, account: Named): Promise<ObjectRef[]> {
  const [everywhere, clusterWide] = await Promise.all([
    unlessForbidden(all<V1RoleBinding>(api, "rolebinding")),
    unlessForbidden(all<V1RoleBinding>(api, "clusterrolebinding")),
  ]);
  const bindings = [
    ...(everywhere === FORBIDDEN ? await all<V1RoleBinding>(api, "rolebinding", account.namespace) : everywhere),
    ...(clusterWide === FORBIDDEN ? [] : clusterWide),
  ].filter(isOf(account));
  const grants = bindings.map(async ({ roleRef: { kind, name }, metadata }) => {
    const namespace = metadata?.namespace ?? account.namespace;
    const role = await (kind === "Role"
      ? find<V1Role>(api, "role", { namespace, name })
      : unlessForbidden(find<V1Role>(api, "clusterrole", { namespace: "", name })));
    return role && role !== FORBIDDEN ? namedIn(role, namespace) : [];
  });
  return (await Promise.all(grants)).flat();
}

/** The service accounts that some role lets write Leases. Without the right to list them, a kind of role is left out. */
async function leaseWriters(api: Api, namespace: string | undefined): Promise<Named[]> {
  const list = async <Item>(kind: ResourceKind, where?: string) => (await ifAllowed(all<Item>(api, kind, where))) ?? [];
  const [roles, clusterRoles, bindings, clusterBindings] = await Promise.all([
    list<V1Role>("role", namespace),
    list<V1Role>("clusterrole"),
    list<V1RoleBinding>("rolebinding", namespace),
    list<V1RoleBinding>("clusterrolebinding"),
  ]);
  const writing = new Set(
    [...roles, ...clusterRoles]
      .filter(({ rules }) =>
        rules?.some(({ verbs, resources }) => covers(verbs, "update") && covers(resources, "leases")),
      )
      .map(({ metadata }) => `${metadata?.namespace ?? ""}/${metadata?.name}`),
  );
  return [...bindings, ...clusterBindings]
    .filter(({ roleRef, metadata }) =>
      writing.has(`${roleRef.kind === "Role" ? metadata?.namespace : ""}/${roleRef.name}`),
    )
    .flatMap(({ subjects = [], metadata }) =>
      subjects.flatMap(({ kind, name, namespace = metadata?.namespace ?? "" }) =>
        kind === "ServiceAccount" ? { namespace, name } : [],
      ),
    );
}

async function writableOnly(api: Api, namespace: string | undefined): Promise<ObjectRef[]> {
  const mayOnAny = ({ rules }: V1Role, wanted: string, kind: ObjectKind) =>
    rules?.some(
      ({ verbs, resources = [], resourceNames = [] }) =>
        resourceNames.length === 0 && covers(verbs, wanted) && covers(resources, resourceOf(kind).resource),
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
    .filter(({ verbs }) => covers(verbs, "update", "patch"))
    .flatMap(({ resources = [], resourceNames = [] }) =>
      OBJECT_KINDS.filter((kind) => resources.includes(resourceOf(kind).resource)).flatMap((kind) =>
        resourceNames.map((name) => ({ kind, namespace, name })),
      ),
    );
}
