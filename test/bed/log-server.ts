import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Json } from "./api.ts";
import type { Sandbox } from "./sandbox.ts";

/** A Node whose kubelet, on loopback, does nothing but answer every request for a log with `log()`. */
export async function nodeWithLog(bed: Sandbox, log: () => string): Promise<{ node: Json; close(): void }> {
  const [cert, key] = ["crt", "key"].map((type) => readFileSync(join(bed.cluster.dir, `apiserver.${type}`)));
  const server = createServer({ cert, key }, (_, reply) => reply.end(log())).listen(0, "127.0.0.1");
  await once(server, "listening");
  const node = await bed.api.setStatus(await bed.workloads.node(), {
    addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
    daemonEndpoints: { kubeletEndpoint: { Port: (server.address() as AddressInfo).port } },
  });
  return { node, close: () => server.close().closeAllConnections() };
}
