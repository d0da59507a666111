/** Requests whose failures are `ClusterError`s, and what their replies tell of the server itself. */

import { isJsonObject } from "../lock/json.ts";
import { ClusterError, isTrouble, type Trouble } from "./cluster.ts";
import { ConnectionError, type Reply, type Request, type Transport } from "./transport.ts";

const MAX_MESSAGE_LENGTH = 600;
export const DENIAL = /cannot (\w+) resource "([^"]+)" in API group "[^"]*"(?: in the namespace "([^"]+)")?/;

export class Api {
  private readonly transport: Transport;
  /** The server's clock minus our monotonic one. Each reply gives a lower bound, at most a second too low. */
  private clockOffsetMs: number | undefined;
  private minor: Promise<number | undefined> | undefined;

  private user: Promise<string | undefined> | undefined;
  private readonly denials = new Set<string>();

  constructor(transport: Transport) {
    this.transport = transport;
  }

  /** Only a proxy that strips the `Date` header leaves us with this machine's clock. */
  serverNowMs(): number {
    return this.clockOffsetMs === undefined ? Date.now() : Math.floor(performance.now() + this.clockOffsetMs);
  }

  /** Whether any reply has told the server's time. */
  get hasServerTime(): boolean {
    return this.clockOffsetMs !== undefined;
  }

  /** The 34 of 1.34. Undefined if the server will not tell; after no answer at all, the next call asks again. */
  minorVersion(): Promise<number | undefined> {
    this.minor ??= this.json<{ minor?: string }>({ method: "GET", path: "/version" }).then(
      ({ minor }) => Number.parseInt(minor ?? "", 10) || undefined,
      (error) => {
        if (isTrouble(error, "forbidden")) this.denials.add("get /version");
        if (isTrouble(error, "unavailable")) this.minor = undefined;
        return undefined;
      },
    );
    return this.minor;
  }

  /** Whom the server takes us for. Undefined before 1.28, which will not tell. */
  username(): Promise<string | undefined> {
    const request = { method: "POST", path: "/apis/authentication.k8s.io/v1/selfsubjectreviews", body: {} } as const;
    this.user ??= this.json<{ status?: { userInfo?: { username?: string } } }>(request).then(
      ({ status }) => status?.userInfo?.username,
      () => undefined,
    );
    return this.user;
  }

  takeDenials(): string[] {
    const denials = [...this.denials].sort();
    this.denials.clear();
    return denials;
  }

  /** Resolves to any reply, whatever its status. */
  async send(request: Request): Promise<Reply> {
    const reply = await this.transport.send(request).catch(asUnavailable);
    this.noteDenial(reply);
    if (reply.serverTimeMs !== undefined) {
      const offsetMs = reply.serverTimeMs - performance.now();
      const known = this.clockOffsetMs ?? offsetMs;
      this.clockOffsetMs = known - offsetMs < 1000 ? Math.max(known, offsetMs) : offsetMs;
    }
    return reply;
  }

  async json<Body>(request: Request): Promise<Body> {
    return bodyOf(await this.send(request));
  }

  async stream(request: Request, onEvent: (event: unknown) => void, signal: AbortSignal): Promise<void> {
    const reply = await this.transport.stream(request, onEvent, signal).catch(asUnavailable);
    this.noteDenial(reply);
    if (reply.status >= 300) throw errorOf(reply);
  }

  private noteDenial(reply: Reply): void {
    const [, verb, resource, namespace] = (reply.status === 403 && DENIAL.exec(errorOf(reply).message)) || [];
    // Reviews only add warnings, and a Role cannot grant them.
    if (verb && !resource?.endsWith("reviews"))
      this.denials.add(`${verb} ${resource} ${namespace ? `in ${namespace}` : "cluster-wide"}`);
  }
}

function asUnavailable(error: unknown): never {
  throw error instanceof ConnectionError ? new ClusterError("unavailable", error.message) : error;
}

export function bodyOf<Body>(reply: Reply): Body {
  if (reply.status >= 300) throw errorOf(reply);
  if (!isJsonObject(reply.body)) throw new ClusterError("unavailable", "the server's reply is no Kubernetes object");
  return reply.body as Body;
}

/** Whether the API server itself, and no proxy before it, says that the object does not exist. */
export function isNotFound({ status, body }: Reply): boolean {
  return status === 404 && isJsonObject(body) && body.reason === "NotFound";
}

export function errorOf({ status, body }: Pick<Reply, "status" | "body">): ClusterError {
  const said = isJsonObject(body) && typeof body.message === "string" ? body.message : undefined;
  const message = status === 401 ? "the server does not accept your credentials (Unauthorized)" : said;
  return new ClusterError(troubleOf(status), (message || `the server answered ${status}`).slice(0, MAX_MESSAGE_LENGTH));
}

function troubleOf(status: number): Trouble {
  if (status === 403) return "forbidden";
  if (status === 409) return "conflict";
  if (status === 410) return "expired";
  // A credential can be renewed, and a server that is starting rejects valid ones.
  return status >= 500 || status === 429 || status === 408 || status === 401 ? "unavailable" : "rejected";
}
