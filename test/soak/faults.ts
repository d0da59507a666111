/** What can go wrong between the plugin and the API server. */

import { setTimeout as sleep } from "node:timers/promises";
import type { Call } from "../bed/proxy.ts";
import type { Random } from "../simulation/random.ts";

const isWatch = ({ url }: Call) => url.searchParams.has("watch");
export const isWrite = ({ method, url }: Call) =>
  method !== "GET" && !url.pathname.endsWith("reviews") && !url.searchParams.has("dryRun");

const status = (code: number, reason: string) => ({
  kind: "Status",
  apiVersion: "v1",
  status: "Failure",
  message: `injected ${reason}`,
  reason,
  code,
});

function answer({ response }: Call, code: number, body: object, headers = {}): void {
  response.writeHead(code, { "content-type": "application/json", ...headers }).end(`${JSON.stringify(body)}\n`);
}

/** Has the server take the request, and keeps its reply from the client. */
async function swallow({ forward }: Call): Promise<void> {
  (await forward()).on("error", () => {}).destroy();
}

interface Fault {
  fits?(call: Call): boolean;
  strike(call: Call, random: Random): unknown;
}

export const FAULTS = {
  "late request": { strike: ({ relay }, random) => sleep(random.between(100, 4000)).then(() => relay()) },
  "late reply": {
    async strike({ forward, relay }, random) {
      const reply = (await forward()).on("error", () => {});
      await sleep(random.between(100, 4000));
      await relay(reply);
    },
  },
  reset: { strike: ({ response }) => response.destroy() },
  "cut reply": {
    async strike({ forward, response }, random) {
      const reply = await forward();
      response.on("close", () => reply.destroy()).writeHead(reply.statusCode ?? 502, reply.headers);
      response.flushHeaders();
      for await (const chunk of reply) {
        await new Promise((sent) => response.write(chunk.subarray(0, random.between(1, chunk.length - 1)), sent));
        break;
      }
      response.destroy();
    },
  },
  "dropped reply to a write": { fits: isWrite, strike: (call) => swallow(call).then(() => call.response.destroy()) },
  "504 after a write": {
    fits: isWrite,
    strike: (call) => swallow(call).then(() => answer(call, 504, status(504, "Timeout"))),
  },
  "429": { strike: (call) => answer(call, 429, status(429, "TooManyRequests"), { "retry-after": "1" }) },
  "5xx": {
    strike(call, random) {
      const code = random.pick(500, 502, 503);
      if (code === 502) call.response.writeHead(code).end("<h1>Bad Gateway</h1>");
      else answer(call, code, status(code, "InternalError"));
    },
  },
  "expired continue token": {
    fits: ({ url }) => url.searchParams.has("continue"),
    strike: (call) => answer(call, 410, status(410, "Expired")),
  },
  "expired watch": {
    fits: isWatch,
    strike: (call) => answer(call, 200, { type: "ERROR", object: status(410, "Expired") }),
  },
  "mute watch": { fits: isWatch, strike: ({ response }) => response.writeHead(200).flushHeaders() },
  "no answer": { strike() {} },
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;

/** A server may give fewer items than were asked for. Pages of one make a small namespace use real tokens. */
export function shrinkPages({ url }: Call): void {
  if (url.searchParams.has("limit") && url.pathname.includes("/namespaces/")) url.searchParams.set("limit", "1");
}

/** One of `names` that fits the call. Faults that fit few calls come first, or they would hardly ever strike. */
export function pickFault(names: FaultName[], rate: number, call: Call, random: Random): FaultName | undefined {
  const faults: Record<FaultName, Fault> = FAULTS;
  const particular = names.filter((name) => faults[name].fits?.(call));
  if (particular.length > 0 && random.chance(0.3)) return random.pick(...particular);
  return random.chance(rate) ? random.pick(...names.filter((name) => !faults[name].fits)) : undefined;
}
