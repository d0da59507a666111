/** The API server's objects. They are kept as wire JSON, and reach the plugin through its own decoders. */

import type { V1Deployment, V1Lease, V1Pod } from "@kubernetes/client-node";
import type { Query } from "../../src/kube/cluster.ts";
import * as decode from "../../src/kube/decode.ts";
import { decodeWorkload, decodeWorkloadDetails } from "../../src/kube/decode-workload.ts";
import type { Named, ObjectKind } from "../../src/lock/object.ts";

export type WirePod = decode.Wire<V1Pod>;
export type WireLock = decode.Wire<V1Lease> & { data?: object };
type WireObject = WirePod | WireLock | decode.Wire<V1Deployment>;

export interface Stored {
  kind: string;
  place: Named;
  wire: WireObject;
  decoded: unknown;
  deleted: boolean;
}

export function isLockKind(kind: string): kind is ObjectKind {
  return kind === "lease" || kind === "configmap" || kind === "endpoints";
}

export function matches({ place, wire }: Stored, { namespace, name, labelSelector }: Query): boolean {
  const hasLabel = (term: string) => {
    const [key, wanted] = term.split("=");
    const value = wire.metadata.labels?.[key];
    return value !== undefined && value === (wanted ?? value);
  };
  const isThere = place.namespace === (namespace || place.namespace) && place.name === (name ?? place.name);
  return isThere && (labelSelector?.split(",").every(hasLabel) ?? true);
}

export class Store {
  /** Every version of every object. A resource version is a length of this list. */
  readonly history: Stored[] = [];
  readonly watchers = new Set<(stored: Stored) => void>();
  private readonly objects = new Map<string, Stored>();

  find(kind: string, { namespace, name }: Named): Stored | undefined {
    return this.objects.get(`${kind}/${namespace}/${name}`);
  }

  all(): Stored[] {
    return [...this.objects.values()];
  }

  /** `wire` must not be changed afterwards. */
  put(kind: string, wire: WireObject, deleted = false): void {
    const { namespace = "", name } = wire.metadata;
    const resourceVersion = String(this.history.length + 1);
    const versioned = { ...wire, metadata: { uid: `uid-${resourceVersion}`, ...wire.metadata, resourceVersion } };
    const stored = { kind, place: { namespace, name }, wire: versioned, decoded: decodeAs(kind, versioned), deleted };
    if (deleted) this.objects.delete(`${kind}/${namespace}/${name}`);
    else this.objects.set(`${kind}/${namespace}/${name}`, stored);
    this.history.push(stored);
    for (const watcher of this.watchers) watcher(stored);
  }

  remove(kind: string, place: Named): void {
    const stored = this.find(kind, place);
    if (stored) this.put(kind, stored.wire, true);
  }
}

function decodeAs(kind: string, wire): unknown {
  if (isLockKind(kind)) return decode.decodeLock(kind, wire);
  if (kind === "pod") return decode.decodePod(wire);
  return kind === "node"
    ? decode.decodeNode(wire)
    : { ...decodeWorkloadDetails(kind, wire), ...decodeWorkload(kind, wire) };
}
