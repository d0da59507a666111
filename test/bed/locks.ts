import { randomUUID } from "node:crypto";
import type { Api, Json } from "./api.ts";
import type { Style } from "./elector.ts";
import { ownerReference } from "./workloads.ts";

export const ELECTION_ANNOTATION = "control-plane.alpha.kubernetes.io/leader";
export const MARKER_ANNOTATION = "kubectl-leader/fence";

/** The identity that controller-runtime would give an elector in this Pod. */
export const identityOf = (pod: Json): string => `${pod.metadata.name}_${randomUUID()}`;

const secondsAgo = (seconds: number): Date => new Date(Date.now() - seconds * 1000);
export const microTime = (time: Date): string => time.toISOString().replace("Z", "000Z");
export const wholeSecondTime = (time: Date): string => time.toISOString().replace(/\.\d+Z/, "Z");

export interface RecordOptions {
  holder: string;
  durationSeconds?: number;
  renewedSecondsAgo?: number;
  /** The server's own time of that renewal. By default an old record has none. */
  writtenSecondsAgo?: number;
  transitions?: number;
  /** The program that the server notes as its writer. An old record has one only with `writtenSecondsAgo`. */
  manager?: string;
  /** Labels, annotations or owner references. */
  metadata?: Json;
  /** A ConfigMap's `data` or an Endpoints' `subsets`. */
  content?: Json;
}

/** The objects that make up a lock of each style. */
export const KINDS: Record<Style, string[]> = {
  lease: ["Lease"],
  configmap: ["ConfigMap"],
  endpoints: ["Endpoints"],
  "configmap+lease": ["ConfigMap", "Lease"],
  "endpoints+lease": ["Endpoints", "Lease"],
};

/** Writes the locks that no running elector would (a dead holder's, another library's), and reads any back. */
export class Locks {
  constructor(
    private readonly api: Api,
    private readonly namespace: string,
  ) {}

  /** A timed lock as client-go would have left it. */
  async timed(style: Style, name: string, options: RecordOptions): Promise<void> {
    for (const kind of KINDS[style]) {
      await (kind === "Lease"
        ? this.lease(name, options)
        : this.annotated(kind, name, clientGoRecord(options), options));
    }
  }

  lease(name: string, options: RecordOptions): Promise<Json> {
    const { leaderTransitions: leaseTransitions, ...record } = clientGoRecord(options, microTime);
    return this.#create("Lease", name, { ...options, content: { spec: { ...record, leaseTransitions } } });
  }

  /** A ConfigMap or Endpoints with this election record: an object, or the annotation's exact text. */
  annotated(kind: string, name: string, record: Json, options: Partial<RecordOptions> = {}): Promise<Json> {
    const text = typeof record === "string" ? record : JSON.stringify(record);
    const annotations = { ...options.metadata?.annotations, [ELECTION_ANNOTATION]: text };
    return this.#create(kind, name, { ...options, metadata: { ...options.metadata, annotations } });
  }

  /** What operator-lib's `leader.Become` creates. Without a Pod, what a restore leaves of it. */
  forLife(name: string, pod?: Json): Promise<Json> {
    return this.#create("ConfigMap", name, { metadata: { ownerReferences: pod && [ownerReference(pod)] } });
  }

  patroni(kind: "Endpoints" | "ConfigMap", scope: string, leader: string): Promise<Json> {
    const time = new Date().toISOString().replace("Z", "000+00:00");
    const annotations = { leader, ttl: "30", acquireTime: time, renewTime: time, transitions: "2", optime: "67108960" };
    const labels = { application: "patroni", "cluster-name": scope };
    return this.#create(kind, kind === "ConfigMap" ? `${scope}-leader` : scope, { metadata: { labels, annotations } });
  }

  get(kind: string, name: string): Promise<Json> {
    return this.api.get({ kind, metadata: { namespace: this.namespace, name } });
  }

  /** A Lease's spec or the parsed annotation; undefined if there is no such object. */
  async record(kind: string, name: string): Promise<Json> {
    const object = await this.get(kind, name);
    return object && (kind === "Lease" ? object.spec : JSON.parse(object.metadata.annotations[ELECTION_ANNOTATION]));
  }

  /** The plugin's marker, as text. */
  async marker(kind: string, name: string): Promise<string | undefined> {
    return (await this.get(kind, name))?.metadata.annotations?.[MARKER_ANNOTATION];
  }

  async #create(kind: string, name: string, options: Partial<RecordOptions>) {
    const { metadata, content, renewedSecondsAgo, writtenSecondsAgo, manager } = options;
    const object = await this.api.create(
      {
        kind,
        metadata: { namespace: this.namespace, name, ...metadata },
        ...content,
      },
      writtenSecondsAgo ? undefined : manager,
    );
    if (writtenSecondsAgo) {
      const time = wholeSecondTime(secondsAgo(writtenSecondsAgo));
      // The server ignores a write that changes only these times, so the manager changes too.
      const managedFields = object.metadata.managedFields.map((entry: Json) => ({
        ...entry,
        manager: manager ?? "holder",
        time,
      }));
      return this.api.patch(object, { metadata: { managedFields } });
    }
    // The server notes when each field was written, which would give an old record away as new.
    return renewedSecondsAgo ? this.api.patch(object, { metadata: { managedFields: [{}] } }) : object;
  }
}

export function clientGoRecord(options: RecordOptions, format = wholeSecondTime) {
  const { holder, durationSeconds = 15, renewedSecondsAgo = 0, transitions = 0 } = options;
  return {
    holderIdentity: holder,
    leaseDurationSeconds: durationSeconds,
    acquireTime: format(secondsAgo(renewedSecondsAgo + 600)),
    renewTime: format(secondsAgo(renewedSecondsAgo)),
    leaderTransitions: transitions,
  };
}
