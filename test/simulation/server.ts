/** The API server's storage: versions, conditional writes, watches and the admission policy. */

import type { WatchEvent } from "../../src/kube/cluster.ts";
import { decodePod } from "../../src/kube/decode.ts";
import { GUARDED_LABEL } from "../../src/lock/fence.ts";
import { ELECTION_ANNOTATION } from "../../src/lock/formats/annotation.ts";
import { keyOf, type LockObject, type Named, nameOf, type ObjectRef } from "../../src/lock/object.ts";
import type { Pod } from "../../src/lock/pod.ts";
import type { Machine } from "./machine.ts";
import { markerOf } from "./records.ts";
import { EPOCH_MS, type Timeline } from "./timeline.ts";
import type { WirePod } from "./wire.ts";

export interface Happening extends WatchEvent<LockObject | Pod> {
  kind: string;
  version: number;
}

export interface PodEvent {
  kind: "pod";
  reason: string;
  message: string;
  /** By the node's clock. */
  timeMs: number;
  /** By the server's. */
  createdMs: number;
  reporter: string;
  node?: string;
}

const RECORD_FIELDS = {
  "f:spec": { "f:renewTime": {} },
  "f:metadata": { "f:annotations": { [`f:${ELECTION_ANNOTATION}`]: {} } },
};

export function writtenBy(manager: string, time: string): LockObject["managedFields"] {
  return [{ manager, time, fieldsV1: RECORD_FIELDS }];
}

export class Server {
  version = 0;
  readonly pods = new Map<string, Pod>();
  readonly history: Happening[] = [];
  readonly watchers = new Set<(happening: Happening) => void>();
  private readonly events = new Map<string, PodEvent[]>();
  /** By kind, namespace and name. Nested, so that a read builds no key. */
  private readonly objects: Record<string, Record<string, Record<string, LockObject | undefined>>> = {
    lease: {},
    configmap: {},
    endpoints: {},
  };
  private readonly time: Timeline;
  private readonly hasPolicy: boolean;

  constructor(time: Timeline, hasPolicy: boolean) {
    this.time = time;
    this.hasPolicy = hasPolicy;
  }

  /** In whole seconds, like every time that the server gives out. */
  get dateMs(): number {
    return EPOCH_MS + Math.floor(this.time.nowMs / 1000) * 1000;
  }

  get({ kind, namespace, name }: ObjectRef): LockObject | undefined {
    return this.objects[kind][namespace]?.[name];
  }

  all(kind: string): LockObject[] {
    const objects = Object.values(this.objects[kind]).flatMap((named) => Object.values(named));
    return objects.filter((object) => object !== undefined);
  }

  isGuarded(ref: ObjectRef): boolean {
    return this.hasPolicy && this.get(ref)?.labels[GUARDED_LABEL] !== undefined;
  }

  /** `manager` wrote the record, and is left out of a write that leaves the record alone. */
  put(object: LockObject, manager?: string): LockObject {
    const time = timeText(this.dateMs);
    const stored = { ...object, resourceVersion: String(++this.version) };
    if (manager) stored.managedFields = writtenBy(manager, time);
    if (!object.uid) Object.assign(stored, { uid: `uid-${this.version}`, creationTimestamp: time });
    this.objects[object.kind][object.namespace] ??= {};
    this.objects[object.kind][object.namespace][object.name] = stored;
    this.announce(object.kind, stored, false);
    if (manager) this.time.log?.(manager, `  ${describe(stored)}`);
    return stored;
  }

  remove(object: LockObject, who: string): void {
    this.objects[object.kind][object.namespace][object.name] = undefined;
    this.announce(object.kind, { ...object, resourceVersion: String(++this.version) }, true);
    this.time.log?.(who, `  deleted ${nameOf(object)}`);
  }

  putPod(wire: WirePod, deleted = false): void {
    const pod = decodePod({ ...wire, metadata: { ...wire.metadata, resourceVersion: String(++this.version) } });
    if (deleted) this.pods.delete(keyOf(pod));
    else this.pods.set(keyOf(pod), pod);
    this.announce("pod", pod, deleted);
    this.time.log?.(pod.name, `  pod in ${pod.namespace}${deleted ? " gone" : ""}: ${describePod(wire)}`);
  }

  noteKilling(pod: Named, message: string, { name: node, clockMs }: Machine): void {
    const times = { timeMs: Math.floor(clockMs / 1000) * 1000, createdMs: this.dateMs };
    const event: PodEvent = { kind: "pod", reason: "Killing", message, ...times, reporter: "kubelet", node };
    this.events.set(keyOf(pod), [...this.eventsAbout(pod), event]);
    this.time.log?.(pod.name, `  event: ${message}`);
  }

  eventsAbout(place: Named): PodEvent[] {
    return this.events.get(keyOf(place)) ?? [];
  }

  private announce(kind: string, item: LockObject | Pod, deleted: boolean): void {
    const happening = { kind, item, deleted, version: this.version };
    this.history.push(happening);
    for (const watcher of this.watchers) watcher(happening);
  }
}

const secondTexts = new Map<number, string>();

/** RFC 3339. Formatting dates would otherwise be much of a simulation's work. */
export function timeText(ms: number, withFraction = false): string {
  const second = Math.floor(ms / 1000);
  const text = secondTexts.get(second) ?? new Date(second * 1000).toISOString().slice(0, 19);
  secondTexts.set(second, text);
  return withFraction ? `${text}.${String(Math.floor(ms % 1000)).padStart(3, "0")}000Z` : `${text}Z`;
}

function describePod({ metadata, status = {} }: WirePod): string {
  const { containerStatuses = [], initContainerStatuses = [], ephemeralContainerStatuses = [] } = status;
  const containers = [...containerStatuses, ...initContainerStatuses, ...ephemeralContainerStatuses].map(
    ({ name, restartCount, state = {}, lastState }) => {
      const last = lastState?.terminated ? ` after ${lastState.terminated.reason}` : "";
      return `${name}#${restartCount} ${state.terminated?.reason ?? Object.keys(state)[0]}${last}`;
    },
  );
  return [status.phase, ...(metadata?.deletionTimestamp ? ["terminating"] : []), ...containers].join(", ");
}

function describe(object: LockObject): string {
  const text = object.annotations[ELECTION_ANNOTATION];
  const holder = object.spec.holderIdentity ?? /"(?:holderIdentity|barredBy)"[:,]"(.*?)"/.exec(text)?.[1];
  const marker = markerOf(object);
  const displaced = marker?.displaced.map(({ identity }) => identity || "?");
  const who = (holder ?? object.ownerReferences[0]?.name) || "nobody";
  const barred = text?.includes("barredBy") ? " (barred)" : "";
  return `${nameOf(object)} v${object.resourceVersion}: ${who}${barred}${marker ? ` [${marker.id} ${marker.role}: ${displaced}]` : ""}`;
}
