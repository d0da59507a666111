/** An API server that has just restarted answers 403 until it has loaded its roles and policies. */

import { isJsonObject } from "../lock/json.ts";
import { SECOND_MS } from "../lock/time.ts";
import { DENIAL } from "./api.ts";
import type { Reply, Request, Transport } from "./transport.ts";

/** After this long the right has really been taken away. */
const PATIENCE_MS = 20 * SECOND_MS;
const MAX_REMEMBERED = 10_000;
const STARTING = /not yet (?:ready to handle request|synced to use for admission)/;

/** Turns such an answer into one that says to try again. A request that was never allowed is forbidden at once. */
export function ridingOutRestarts(transport: Transport): Transport {
  /** Each request that has been allowed, and since when it has been denied. */
  const deniedSinceMs = new Map<string, number | undefined>();
  const review = ({ method, path, query }: Request, reply: Reply): Reply => {
    const key = [method, path, query?.fieldSelector, query?.watch].join(" ");
    if (deniedSinceMs.size >= MAX_REMEMBERED) deniedSinceMs.clear();
    if (reply.status < 300 || reply.status === 404) deniedSinceMs.set(key, undefined);
    const message = reply.status === 403 && isJsonObject(reply.body) ? String(reply.body.message) : "";
    if (!STARTING.test(message) && !(DENIAL.test(message) && deniedSinceMs.has(key))) return reply;
    const sinceMs = deniedSinceMs.get(key) ?? performance.now();
    deniedSinceMs.set(key, sinceMs);
    return performance.now() - sinceMs < PATIENCE_MS ? { ...reply, status: 503 } : reply;
  };
  return {
    send: async (request) => review(request, await transport.send(request)),
    stream(request, onEvent, signal) {
      // A watch that is cut off gives no reply, but an event shows that it was allowed.
      const noting = (event: unknown) => {
        review(request, { status: 200, body: undefined, serverTimeMs: undefined });
        onEvent(event);
      };
      return transport.stream(request, noting, signal).then((reply) => review(request, reply));
    },
    close: () => transport.close(),
  };
}
