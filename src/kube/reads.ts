/** Gets, lists and watches, each in the cheapest form that has what we need. */

import { type LockObject, type Named, OBJECT_KINDS } from "../lock/object.ts";
import type { Pod, WorkloadDetails } from "../lock/pod.ts";
import { NODE_LEASE_NAMESPACE } from "../lock/purpose.ts";
import { type Api, bodyOf, errorOf, isNotFound } from "./api.ts";
import {
  ClusterError,
  type Got,
  isTrouble,
  type Listed,
  type Listing,
  type Prefetch,
  type Query,
  type Sieve,
  type Watch,
  type WatchedKind,
  WORKLOAD_KINDS,
} from "./cluster.ts";
import * as decode from "./decode.ts";
import { decodeWorkload, decodeWorkloadDetails } from "./decode-workload.ts";
import { fieldSelector, pathOf } from "./resources.ts";

const PAGE_SIZE = 500;
/** A row is far smaller than its object. The first page of rows with metadata stays small, as it may be all we need. */
const ROWS_PER_PAGE = 2000;
const FEW_FAILED = 50;
const MAX_PAGES = 2000;
const LIST_ATTEMPTS = 3;
const WATCH_SECONDS = 120;
/** Before this version a renewal does not advance its time in `managedFields`. */
const RENEWAL_TIMES_SINCE = 25;

const AS_TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io";
const AS_METADATA = "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io";

/** The wire form differs by kind, and only the decoder knows it. */
type Decoder<Item> = (wire: never) => Item;

const OBJECTS: { [Kind in keyof Got]: Decoder<Got[Kind]> } = {
  lease: (wire) => decode.decodeLock("lease", wire),
  configmap: (wire) => decode.decodeLock("configmap", wire),
  endpoints: (wire) => decode.decodeLock("endpoints", wire),
  pod: decode.decodePod,
  node: decode.decodeNode,
  namespace: decode.decodeNamespace,
  deployment: (wire) => decodeWorkloadDetails("deployment", wire),
  statefulset: (wire) => decodeWorkloadDetails("statefulset", wire),
  daemonset: (wire) => decodeWorkloadDetails("daemonset", wire),
};

interface Form<Item> {
  accept?: string;
  item: Decoder<Item>;
  keep?: Sieve<Item>;
  /** The rows' cells are enough. */
  isBare?: boolean;
  limit?: number;
}

const POD_OUTLINES = { accept: AS_TABLE, item: decode.decodePodRow };
/** The columns are NAME and HOLDER. */
const LEASE_HOLDERS = {
  accept: AS_TABLE,
  isBare: true,
  item: ({ cells }: decode.Row) => cells.slice(0, 2).map(String),
};

const LISTS: { [Kind in keyof Listed]: Form<Listed[Kind]> } = {
  lease: { item: OBJECTS.lease },
  configmap: { accept: AS_TABLE, item: (row) => decode.decodeLockRow("configmap", row) },
  endpoints: { accept: AS_TABLE, item: (row) => decode.decodeLockRow("endpoints", row) },
  pod: { item: OBJECTS.pod },
  node: { accept: AS_TABLE, isBare: true, item: decode.decodeNodeRow },
  namespace: { accept: AS_METADATA, item: (wire) => decodeWorkload("namespace", wire) },
  deployment: { accept: AS_METADATA, item: (wire) => decodeWorkload("deployment", wire) },
  statefulset: { accept: AS_METADATA, item: (wire) => decodeWorkload("statefulset", wire) },
  daemonset: { accept: AS_METADATA, item: (wire) => decodeWorkload("daemonset", wire) },
};

interface Page {
  metadata?: { resourceVersion?: string; continue?: string };
  items?: never[] | null;
  rows?: never[] | null;
}

export async function get<Kind extends keyof Got>(api: Api, kind: Kind, { namespace, name }: Named) {
  const adapt = adapterFor(api, kind);
  const reply = await api.send({ method: "GET", path: pathOf(kind, namespace, name) });
  return isNotFound(reply) ? undefined : (await adapt)(OBJECTS[kind](bodyOf<never>(reply)));
}

export async function list<Kind extends keyof Listed>(api: Api, kind: Kind, query: Query, keep?: Sieve<Listed[Kind]>) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await listPages<Listed[Kind]>(api, kind, query, { ...LISTS[kind], keep });
    } catch (error) {
      if (query.labelSelector && isTrouble(error, "rejected")) {
        throw new ClusterError(
          "rejected",
          `the server rejects the selector "${query.labelSelector}": ${error.message}`,
        );
      }
      if (!isTrouble(error, "expired") || attempt === LIST_ATTEMPTS) throw error;
    }
  }
}

export async function outlines(api: Api, query: Query): Promise<Pod[]> {
  try {
    return (await listPages(api, "pod", query, POD_OUTLINES)).items;
  } catch (error) {
    if (!isTrouble(error, "rejected", "expired")) throw error;
    return (await list(api, "pod", query)).items;
  }
}

export async function specs(api: Api, namespace: string | undefined): Promise<WorkloadDetails[]> {
  const lists = WORKLOAD_KINDS.map((kind) => listPages(api, kind, { namespace }, { item: OBJECTS[kind] }));
  return (await Promise.all(lists)).flatMap(({ items }) => items);
}

export async function strayLeases(api: Api, { labelSelector }: Query): Promise<string[]> {
  const { items } = await listPages(api, "lease", { namespace: NODE_LEASE_NAMESPACE, labelSelector }, LEASE_HOLDERS);
  return items.flatMap(([name, holder]) => (name && name !== holder ? name : []));
}

export async function prefetch(api: Api, namespace: string | undefined, enough: AbortSignal): Promise<Prefetch> {
  const attempt = <Item>(kind: keyof Listed, query: Query, form: Form<Item>, until = enough) =>
    listPages(api, kind, query, form, until).then(
      ({ items }) => items,
      // Whoever needs the objects asks again, and reports what goes wrong.
      () => undefined,
    );
  // Only an untidy holder needs these, so they are worth one page each.
  const onePage = AbortSignal.abort();
  const [pods, nodes, failed, ...lists] = await Promise.all([
    attempt("pod", { namespace }, POD_OUTLINES),
    attempt("node", {}, LISTS.node),
    attempt("pod", { namespace, phase: "Failed" }, { ...LISTS.pod, limit: FEW_FAILED }, onePage),
    ...(namespace ? [] : WORKLOAD_KINDS).map((kind) => attempt(kind, {}, LISTS[kind], onePage)),
  ]);
  const workloads = namespace || lists.includes(undefined) ? undefined : lists.flatMap((list) => list ?? []);
  return { namespace, pods, nodes, failed, workloads };
}

async function listPages<Item>(api: Api, kind: keyof Listed, query: Query, form: Form<Item>, enough?: AbortSignal) {
  const { accept, item, isBare, keep = () => true } = form;
  const adapter = isBare ? undefined : adapterFor(api, kind);
  const path = pathOf(kind, query.namespace);
  const common = { ...selectors(kind, query), includeObject: isBare ? "None" : undefined };
  const ask = (next?: string) => {
    const isRoomy = isBare || (next !== undefined && accept === AS_TABLE);
    const limit = `${form.limit ?? (isRoomy ? ROWS_PER_PAGE : PAGE_SIZE)}`;
    return api.send({ method: "GET", path, accept, query: { ...common, limit, continue: next } });
  };
  let listing: Listing<Item> | undefined;
  let reply = await ask();
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const { metadata, items, rows } = bodyOf<Page>(reply);
    // A reply that is no list must not pass for an empty one: an absent Pod is a proof.
    if (metadata?.resourceVersion === undefined) throw new ClusterError("unavailable", "the server's reply is no list");
    const serverTimeMs = reply.serverTimeMs ?? api.serverNowMs();
    listing ??= { items: [], resourceVersion: metadata.resourceVersion, serverTimeMs };
    const adapt = await adapter;
    for (const wire of rows ?? items ?? []) {
      const decoded = adapt ? adapt(item(wire)) : item(wire);
      if (keep(decoded)) listing.items.push(decoded);
    }
    if (!metadata.continue) return listing;
    enough?.throwIfAborted();
    reply = await ask(metadata.continue);
  }
  throw new ClusterError("rejected", `the list of ${kind} objects has more than ${MAX_PAGES} pages`);
}

export async function watch<Kind extends WatchedKind>(api: Api, kind: Kind, query: Query, on: Watch<Listed[Kind]>) {
  const adapt = await adapterFor(api, kind);
  const item = OBJECTS[kind] as Decoder<Listed[Kind]>;
  let { resourceVersion } = on;
  let failure: ClusterError | undefined;
  const onEvent = (event: unknown) => {
    const { type, object } = event as { type?: string; object?: decode.WireObject & { code?: number } };
    if (type === "ERROR" || !object) failure ??= errorOf({ status: object?.code ?? 500, body: object });
    if (failure) return;
    resourceVersion = object?.metadata?.resourceVersion ?? resourceVersion;
    if (type !== "BOOKMARK") on.onEvent({ deleted: type === "DELETED", item: adapt(item(object as never)) });
  };
  const options = { watch: "true", allowWatchBookmarks: "true", timeoutSeconds: `${WATCH_SECONDS}`, resourceVersion };
  const request = { path: pathOf(kind, query.namespace), query: { ...selectors(kind, query), ...options } };
  await api.stream({ method: "GET", ...request }, onEvent, on.signal);
  if (failure) throw failure;
  return resourceVersion;
}

function selectors(kind: keyof Listed, { namespace, name, labelSelector, node, address, phase }: Query) {
  const heartbeats = kind === "lease" && !namespace ? NODE_LEASE_NAMESPACE : undefined;
  const fields = fieldSelector([
    ["metadata.name", "=", name],
    ["metadata.namespace", "!=", heartbeats],
    ["spec.nodeName", "=", node],
    ["status.podIP", "=", address],
    ["status.phase", "=", phase],
  ]);
  return { fieldSelector: fields, labelSelector };
}

/** Drops from lock objects the times that an old server lets go stale, and flags them where we cannot tell. */
async function adapterFor(api: Api, kind: string): Promise<<Item>(item: Item) => Item> {
  if (!OBJECT_KINDS.some((lockKind) => lockKind === kind)) return (item) => item;
  const minor = await api.minorVersion();
  return (item) => {
    for (const entry of (item as LockObject).managedFields) {
      if (minor !== undefined && minor < RENEWAL_TIMES_SINCE) entry.time = undefined;
      // Without the server's clock we would measure the time against this machine's.
      else if (minor === undefined || !api.hasServerTime) entry.mayBeStale = true;
    }
    return item;
  };
}
