import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Json } from "./api.ts";
import type { Sandbox } from "./sandbox.ts";

type Log = (pod: string, container: string, isPrevious: boolean) => string;

/** A kubelet on loopback that does nothing but answer each request for a log with `log()`. */
export async function logServer(bed: Sandbox, log: Log) {
  const [cert, key] = ["crt", "key"].map((type) => readFileSync(join(bed.cluster.dir, `apiserver.${type}`)));
  const server = createServer({ cert, key }, ({ url }, reply) => {
    const { pathname, searchParams } = new URL(url, "https://kubelet.invalid");
    const [pod, container] = pathname.split("/").slice(-2);
    reply.end(log(pod, container, searchParams.get("previous") === "true"));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    /** A new Node that it is the kubelet of. */
    node: async (name?: string): Promise<Json> =>
      bed.api.setStatus(await bed.workloads.node({ name }), {
        addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
        daemonEndpoints: { kubeletEndpoint: { Port: (server.address() as AddressInfo).port } },
      }),
    close: () => server.close().closeAllConnections(),
  };
}

export async function nodeWithLog(bed: Sandbox, log: Log): Promise<{ node: Json; close(): void }> {
  const { node, close } = await logServer(bed, log);
  return { node: await node(), close };
}
