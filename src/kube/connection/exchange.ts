import http from "node:http";
import type http2 from "node:http2";
import https from "node:https";
import { pipeline, type Readable } from "node:stream";
import zlib from "node:zlib";
import { ConnectionError, type Reply, type Request } from "../transport.ts";
import { readBody, readEvents } from "./body.ts";
import type { Headers } from "./headers.ts";
import { causeOf, codeOf } from "./messages.ts";
import type { Route } from "./route.ts";

/** Everything that one request and its reply need. */
export interface Exchange {
  server: URL;
  route: Route;
  request: Request;
  /** The request may go over the route's shared connection. */
  mayShare: boolean;
  headers: Headers;
  /** For the whole reply, or for the start of a watch. */
  timeoutMs: number;
  /** Any of these drops the request. */
  signals: AbortSignal[];
  watch?: { onEvent: (event: unknown) => void; timeoutMs: number };
  /** Never gets a header or a body, where credentials are. */
  log?: (line: string) => void;
}

export interface Answer {
  reply: Reply;
  retryAfter: string | undefined;
}

/** The connection broke before anything was handed to the caller, so a read can be repeated. */
export class ConnectionReset extends ConnectionError {}

/** We ended the request ourselves. */
class Overdue extends Error {}

type OnReply = (status: number, headers: http.IncomingHttpHeaders, body: Readable) => void;

/** Sends one request, once. */
export function exchange(parts: Exchange): Promise<Answer> {
  const { route, signals, watch } = parts;
  let outgoing: { destroy(): void } | undefined;
  let isShared = false;
  const startMs = performance.now();
  const log = (result: string) => {
    const ms = Math.round(performance.now() - startMs);
    parts.log?.(`${parts.request.method} ${parts.server.origin}${pathOf(parts)} ${result} in ${ms} ms`);
  };
  let timer: NodeJS.Timeout | undefined;
  let drop: () => void;

  // The promise is settled here and not by the request's own error: a request that is still waiting for a proxy's
  // tunnel reports nothing when it is destroyed.
  return new Promise<Answer>((resolve, reject) => {
    let isOver = false;
    let isWatching = false;
    const abandon = (error: unknown) => {
      isOver = true;
      reject(error);
      outgoing?.destroy();
    };
    const fail = (error: unknown) => {
      if (isOver) return;
      log(`ended (${describe(error)})`);
      if (isShared) route.shared?.giveUp();
      const isReset =
        !isWatching && (["ECONNRESET", "EPIPE"].includes(codeOf(error)) || (isShared && !(error instanceof Overdue)));
      const Failure = isReset ? ConnectionReset : ConnectionError;
      abandon(new Failure(`the request to the server at ${route.description} failed: ${describe(error)}`));
    };
    const allow = (ms: number, what: string) => {
      const span = ms < 1000 ? `${ms}ms` : `${Math.round(ms / 1000)}s`;
      clearTimeout(timer);
      timer = setTimeout(() => fail(new Overdue(`timed out after ${span} ${what}`)), ms);
    };
    const read = async (status: number, headers: http.IncomingHttpHeaders, raw: Readable): Promise<Answer> => {
      const incoming = decompressed(raw, headers);
      log(`${status}`);
      const serverTimeMs = Date.parse(headers.date ?? "") || undefined;
      let body: unknown;
      if (watch && status === 200) {
        isWatching = true;
        allow(watch.timeoutMs, "in a watch that the server should have ended");
        for await (const event of readEvents(incoming)) {
          if (isOver) break;
          try {
            watch.onEvent(event);
          } catch (callersError) {
            abandon(callersError);
          }
        }
      } else {
        body = await readBody(incoming, status, parts.request.asText);
      }
      isOver = true;
      return { reply: { status, body, serverTimeMs }, retryAfter: headers["retry-after"] };
    };

    drop = () => fail(new Overdue("it was cancelled"));
    for (const signal of signals) signal.addEventListener("abort", drop);
    allow(parts.timeoutMs, "waiting for the reply");
    const start = async () => {
      isShared = parts.mayShare && route.shared !== undefined;
      const session = isShared ? await route.shared?.sessionFor(parts.request, parts.headers) : undefined;
      isShared = session !== undefined;
      const agent = isShared ? undefined : await route.agent();
      if (isOver) return;
      const onReply = (...reply: Parameters<typeof read>) => void read(...reply).then(resolve, fail);
      outgoing = session ? sendOver(session, parts, onReply, fail) : send(agent, parts, onReply, fail);
    };
    start().catch((error) => (isShared ? fail(error) : abandon(error)));
  }).finally(() => {
    clearTimeout(timer);
    for (const signal of signals) signal.removeEventListener("abort", drop);
  });
}

function pathOf({ server, request }: Exchange): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(request.query ?? {})) if (value !== undefined) query.set(name, value);
  return `${server.pathname.replace(/\/$/, "")}${request.path}${query.size > 0 ? `?${query}` : ""}`;
}

function sendOver(
  session: http2.ClientHttp2Session,
  parts: Exchange,
  onReply: OnReply,
  fail: (error: unknown) => void,
) {
  const accept = parts.request.accept ?? "application/json";
  const stream = session.request({ ...parts.headers, accept, ":path": pathOf(parts) });
  const onEarlyClose = () => fail(new Error("the connection was closed"));
  return stream
    .on("error", fail)
    .on("close", onEarlyClose)
    .on("response", (headers) => {
      stream.off("close", onEarlyClose);
      onReply(headers[":status"] ?? 0, headers, stream);
    });
}

function send(
  agent: http.Agent | undefined,
  parts: Exchange,
  onReply: OnReply,
  fail: (error: unknown) => void,
): http.ClientRequest {
  const { server, request, headers } = parts;
  const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
  return (server.protocol === "https:" ? https : http)
    .request(server, {
      agent,
      method: request.method,
      path: pathOf(parts),
      headers: {
        ...headers,
        accept: request.accept ?? "application/json",
        // Without a length, Node would send the body of a DELETE unframed, and its preconditions would be lost.
        ...(body && { "content-type": request.contentType ?? "application/json", "content-length": body.length }),
      },
    })
    .on("error", fail)
    .on("response", (incoming) => onReply(incoming.statusCode ?? 0, incoming.headers, incoming))
    .end(body);
}

function decompressed(incoming: Readable, headers: http.IncomingHttpHeaders): Readable {
  if (headers["content-encoding"] !== "gzip") return incoming;
  // A failure of either stream reaches whoever reads the last one.
  return pipeline(incoming, zlib.createGunzip({ chunkSize: 256 * 1024 }), () => {});
}

function describe(error: unknown): string {
  const isUntrusted = /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)|CERT_SIGNATURE/.test(codeOf(error));
  if (isUntrusted) return "its certificate is signed by an unknown authority";
  return causeOf(error).replace(/^Bad response: /, "the proxy refused with status ");
}
