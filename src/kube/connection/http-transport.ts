import { setTimeout as sleep } from "node:timers/promises";
import { ConnectionError, type Reply, type Request, type Transport } from "../transport.ts";
import type { Choice } from "./choose.ts";
import { type Credential, Credentials } from "./credentials.ts";
import { ConnectionReset, type Exchange, exchange } from "./exchange.ts";
import { commonHeaders } from "./headers.ts";
import { retryDelayMs } from "./retry.ts";
import { openRoute, type Route, serverAddress } from "./route.ts";

export interface Limits {
  /** For one whole reply. */
  replyMs: number;
  /** What retries may add to `replyMs`. */
  retriesMs: number;
  /** How long a watch may outlast its `timeoutSeconds`. */
  watchMarginMs: number;
  /** Reads may share one connection, on which each can then hold up the others. */
  mayShare: boolean;
}

const DEFAULT_LIMITS: Limits = { replyMs: 15_000, retriesMs: 3_000, watchMarginMs: 5_000, mayShare: false };
/** With less time than this left, a retry would only replace the server's answer by a timeout. */
const SHORTEST_ATTEMPT_MS = 1_000;

export class HttpTransport implements Transport {
  readonly #choice: Choice;
  readonly #limits: Limits;
  readonly #log: Exchange["log"];
  readonly #server: URL;
  readonly #credentials: Credentials;
  readonly #closing = new AbortController();
  /** A connection is bound to the client certificate that opened it, so each certificate has its own route. */
  readonly #routes = new Map<string | undefined, Promise<Route>>();
  readonly #opened: Route[] = [];

  /** Obtains the credential now, so that a login prompt or a broken certificate comes before any work. */
  static async open(choice: Choice, limits: Partial<Limits> = {}, log?: Exchange["log"]): Promise<Transport> {
    const transport = new HttpTransport(choice, { ...DEFAULT_LIMITS, ...limits }, log);
    await transport.#routeFor(await transport.#credentials.current());
    return transport;
  }

  private constructor(choice: Choice, limits: Limits, log: Exchange["log"]) {
    this.#choice = choice;
    this.#limits = limits;
    this.#log = log;
    this.#server = new URL(serverAddress(choice.cluster.server));
    this.#credentials = new Credentials(choice.user, choice.cluster, this.#closing.signal);
  }

  send(request: Request): Promise<Reply> {
    return this.#sendWithRetries(request, [this.#closing.signal]);
  }

  async stream(request: Request, onEvent: (event: unknown) => void, signal: AbortSignal): Promise<Reply> {
    const askedMs = Number(request.query?.timeoutSeconds) * 1000 || this.#limits.replyMs;
    const watch = { onEvent, timeoutMs: askedMs + this.#limits.watchMarginMs };
    try {
      return await this.#sendWithRetries(request, [this.#closing.signal, signal], watch);
    } catch (error) {
      // To its caller, a watch that it aborted is one that ended.
      if (signal.aborted && error instanceof ConnectionError) {
        return { status: 200, body: undefined, serverTimeMs: undefined };
      }
      throw error;
    }
  }

  close(): void {
    this.#closing.abort();
    for (const route of this.#opened) route.close();
  }

  async #sendWithRetries(request: Request, signals: AbortSignal[], watch?: Exchange["watch"]): Promise<Reply> {
    let deadlineMs: number | undefined;
    for (let attempt = 1; ; attempt++) {
      this.#checkWanted(signals);
      const credential = await this.#credentials.current().catch(asPassing);
      const route = await this.#routeFor(credential).catch(asPassing);
      this.#checkWanted(signals);

      // The time starts only now, because an exec plugin may have been waiting for a person.
      deadlineMs ??= performance.now() + (request.onceWithinMs ?? this.#limits.replyMs + this.#limits.retriesMs);
      const timeoutMs = Math.min(this.#limits.replyMs, Math.max(deadlineMs - performance.now(), SHORTEST_ATTEMPT_MS));
      const headers = commonHeaders(this.#choice, credential);
      const parts = { server: this.#server, route, request, headers, timeoutMs, signals, watch, log: this.#log };
      const result = await exchange({ ...parts, mayShare: this.#limits.mayShare }).catch(keepReset);
      const isReset = result instanceof ConnectionReset;
      if (!isReset && result.reply.status === 401) this.#credentials.reject(credential);

      const delayMs = request.onceWithinMs
        ? undefined
        : retryDelayMs(request.method, isReset ? "reset" : result, attempt);
      if (delayMs === undefined || performance.now() + delayMs + SHORTEST_ATTEMPT_MS > deadlineMs) {
        if (isReset) throw result;
        return result.reply;
      }
      await sleep(delayMs, undefined, { signal: AbortSignal.any(signals) }).catch(() => {});
    }
  }

  #routeFor({ keyPair }: Credential): Promise<Route> {
    const route =
      this.#routes.get(keyPair?.certData) ??
      openRoute(this.#choice, keyPair, this.#closing.signal).then((opened) => {
        this.#opened.push(opened);
        return opened;
      });
    this.#routes.set(keyPair?.certData, route);
    return route;
  }

  #checkWanted(signals: AbortSignal[]): void {
    if (signals.some((signal) => signal.aborted)) {
      throw new ConnectionError(`the request to the server at ${this.#server.origin} was cancelled`);
    }
  }
}

/** The first credential was good, so a failure to renew it is worth another try, as a lost connection is. */
function asPassing(error: Error): never {
  throw new ConnectionError(error.message);
}

function keepReset(error: unknown): ConnectionReset {
  if (error instanceof ConnectionReset) return error;
  throw error;
}
