import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { createSecureServer } from "node:http2";
import { Agent, createServer, request } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Cluster } from "./control-plane.ts";

/** One request on its way to the API server. */
export interface Call {
  method: string;
  url: URL;
  body: string;
  /** Sends it on, and resolves once the server's reply has begun. */
  forward(): Promise<IncomingMessage>;
  /** Passes a reply on to the client, by default the server's own. */
  relay(reply?: IncomingMessage): Promise<void>;
  response: ServerResponse;
}

export interface Proxy {
  /** The same control plane, reached through the proxy. */
  cluster: Cluster;
  /** How many connections clients have opened. */
  connections(): number;
  close(): void;
}

/** Stands between a client and the real API server, on loopback and under the server's own certificate. */
export async function startProxy(
  cluster: Cluster,
  handle: (call: Call) => unknown,
  { hasHttp2 = false } = {},
): Promise<Proxy> {
  const agent = new Agent({ ca: cluster.ca, keepAlive: true });
  const key = readFileSync(join(cluster.dir, "apiserver.key"));

  async function serve(incoming: IncomingMessage, response: ServerResponse) {
    const { method = "GET" } = incoming;
    const headers = without(incoming.headers, /^:/);
    const url = new URL(cluster.server + incoming.url);
    const body = await buffer(incoming);
    const forward = () =>
      new Promise<IncomingMessage>((resolve, reject) => {
        request(url, { method, headers, agent }, resolve).on("error", reject).end(body);
      });
    const relay = async (given?: IncomingMessage) => {
      const reply = given ?? (await forward());
      response
        .on("close", () => reply.destroy())
        .writeHead(
          reply.statusCode ?? 502,
          hasHttp2 ? without(reply.headers, /^(connection|keep-alive|transfer-encoding)$/) : reply.headers,
        );
      if (!hasHttp2) response.flushHeaders();
      reply.on("error", () => response.destroy()).pipe(response);
    };
    await handle({ method, url, body: body.toString(), forward, relay, response });
  }

  const create = hasHttp2 ? createSecureServer : createServer;
  const server = create({ key, cert: cluster.ca, allowHTTP1: true }, (incoming, response) => {
    serve(incoming, response).catch(() => response.destroy());
  });
  const sockets = new Set<Socket>();
  let opened = 0;
  server.on("connection", (socket: Socket) => {
    opened++;
    sockets.add(socket.on("close", () => sockets.delete(socket)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    cluster: { ...cluster, server: `https://127.0.0.1:${(server.address() as AddressInfo).port}` },
    connections: () => opened,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
      agent.destroy();
    },
  };
}

function without(headers: IncomingHttpHeaders, names: RegExp): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !names.test(name)));
}

/** Answers a call in the server's place. */
export function answer({ response }: Call, code: number, message: string): void {
  const status = { kind: "Status", apiVersion: "v1", status: "Failure", code, message };
  response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(status));
}
