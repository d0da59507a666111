import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { Agent, createServer, request } from "node:https";
import type { AddressInfo } from "node:net";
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
  close(): void;
}

/** Stands between a client and the real API server, on loopback and under the server's own certificate. */
export async function startProxy(cluster: Cluster, handle: (call: Call) => unknown): Promise<Proxy> {
  const agent = new Agent({ ca: cluster.ca, keepAlive: true });
  const key = readFileSync(join(cluster.dir, "apiserver.key"));

  async function serve(incoming: IncomingMessage, response: ServerResponse) {
    const { method = "GET", headers } = incoming;
    const url = new URL(cluster.server + incoming.url);
    const body = await buffer(incoming);
    const forward = () =>
      new Promise<IncomingMessage>((resolve, reject) => {
        request(url, { method, headers, agent }, resolve).on("error", reject).end(body);
      });
    const relay = async (given?: IncomingMessage) => {
      const reply = given ?? (await forward());
      response.on("close", () => reply.destroy()).writeHead(reply.statusCode ?? 502, reply.headers);
      response.flushHeaders();
      reply.on("error", () => response.destroy()).pipe(response);
    };
    await handle({ method, url, body: body.toString(), forward, relay, response });
  }

  const server = createServer({ key, cert: cluster.ca }, (incoming, response) => {
    serve(incoming, response).catch(() => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    cluster: { ...cluster, server: `https://127.0.0.1:${(server.address() as AddressInfo).port}` },
    close() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}

/** Answers a call in the server's place. */
export function answer({ response }: Call, code: number, message: string): void {
  const status = { kind: "Status", apiVersion: "v1", status: "Failure", code, message };
  response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(status));
}
