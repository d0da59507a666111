import { once } from "node:events";
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

const REQUEST_TIMEOUT_MS = 30_000;

/** Whatever the server sent. Tests reach into it freely; the server is what checks its shape. */
export type Json = ReturnType<typeof JSON.parse>;

export interface Ref {
  kind: string;
  metadata: { name?: string; namespace?: string };
}

const GROUPS: Record<string, string> = {
  Lease: "coordination.k8s.io/v1",
  Deployment: "apps/v1",
  ReplicaSet: "apps/v1",
  StatefulSet: "apps/v1",
  DaemonSet: "apps/v1",
  Job: "batch/v1",
  PodDisruptionBudget: "policy/v1",
  Role: "rbac.authorization.k8s.io/v1",
  RoleBinding: "rbac.authorization.k8s.io/v1",
  ClusterRole: "rbac.authorization.k8s.io/v1",
  ClusterRoleBinding: "rbac.authorization.k8s.io/v1",
};

const apiVersionOf = (kind: string): string => GROUPS[kind] ?? "v1";

export function pathOf({ kind, metadata: { namespace, name } }: Ref): string {
  const root = kind in GROUPS ? `/apis/${apiVersionOf(kind)}` : "/api/v1";
  const plural = kind.toLowerCase().replace(/s?$/, "s");
  return [root, namespace && `namespaces/${namespace}`, plural, name].filter(Boolean).join("/");
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A JSON client for setting the scene. It shares no code with the product, so it can also check on it. */
export class Api {
  readonly #server: string;
  readonly #token: string;
  readonly #agent: Agent;

  constructor({ server, ca, token }: { server: string; ca: string; token: string }) {
    this.#server = server;
    this.#token = token;
    this.#agent = new Agent({ ca, keepAlive: true, maxSockets: 8 });
  }

  request(method: string, path: string, body?: unknown, contentType = "application/json"): Promise<Json> {
    const payload = body === undefined ? "" : JSON.stringify(body);
    const headers = {
      authorization: `Bearer ${this.#token}`,
      "user-agent": "test-bed",
      "content-type": contentType,
      "content-length": Buffer.byteLength(payload),
    };
    const options = { method, headers, agent: this.#agent, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) };
    return new Promise((resolve, reject) => {
      const sent = request(this.#server + path, options, (reply) => {
        const status = reply.statusCode ?? 0;
        text(reply)
          .then((content) => {
            if (status >= 300) throw new ApiError(status, `${method} ${path}: ${status} ${content}`);
            return reply.headers["content-type"]?.includes("json") ? JSON.parse(content) : content;
          })
          .then(resolve, reject);
      });
      sent.on("error", reject).end(payload);
    });
  }

  /** `manager` is the program that the server notes as its writer. */
  create(object: Json, manager?: string): Promise<Json> {
    const collection = pathOf({ kind: object.kind, metadata: { namespace: object.metadata.namespace } });
    return this.request("POST", manager ? `${collection}?fieldManager=${manager}` : collection, {
      apiVersion: apiVersionOf(object.kind),
      ...object,
    });
  }

  /** Undefined when there is no such object. */
  get(ref: Ref): Promise<Json> {
    return this.request("GET", pathOf(ref)).catch((error) => {
      if (error instanceof ApiError && error.status === 404) return undefined;
      throw error;
    });
  }

  async list(kind: string, namespace?: string): Promise<Json[]> {
    const { items } = await this.request("GET", pathOf({ kind, metadata: { namespace } }));
    return items.map((item: Json) => ({ kind, ...item }));
  }

  /** Every object of a kind and then each change to one, until the server or `signal` ends the watch. */
  async *watch(kind: string, namespace: string, signal: AbortSignal): AsyncGenerator<{ type: string; object: Json }> {
    const url = `${this.#server}${pathOf({ kind, metadata: { namespace } })}?watch=true`;
    const headers = { authorization: `Bearer ${this.#token}`, "user-agent": "test-bed" };
    const [reply] = await once(request(url, { headers, agent: this.#agent, signal }).end(), "response");
    if (reply.statusCode !== 200) throw new ApiError(reply.statusCode, `watching ${kind}: ${await text(reply)}`);
    for await (const line of createInterface({ input: reply })) yield JSON.parse(line);
  }

  patch(ref: Ref, mergePatch: unknown): Promise<Json> {
    return this.request("PATCH", pathOf(ref), mergePatch, "application/merge-patch+json");
  }

  setStatus(ref: Ref, status: unknown): Promise<Json> {
    return this.request("PATCH", `${pathOf(ref)}/status`, { status }, "application/merge-patch+json");
  }

  /** With the default of no grace period, a Pod goes at once; with one, it stays Terminating. */
  delete(ref: Ref, gracePeriodSeconds = 0): Promise<Json> {
    return this.request("DELETE", pathOf(ref), { gracePeriodSeconds });
  }

  close(): void {
    this.#agent.destroy();
  }
}
