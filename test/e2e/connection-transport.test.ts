import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { gzipSync } from "node:zlib";
import { test as base, expect } from "vitest";
import { BLANK_CLUSTER, BLANK_USER } from "../../src/kube/connection/entries.ts";
import { HttpTransport, type Limits } from "../../src/kube/connection/http-transport.ts";
import { proxyFromEnvironment } from "../../src/kube/connection/proxy.ts";
import { ConnectionError, type Transport } from "../../src/kube/transport.ts";
import { until } from "../bed/wait.ts";

type Answer = (response: http.ServerResponse) => unknown;

/** A loopback server that gives its answers in turn, repeating the last, and a transport to it. */
class Script {
  readonly urls: (string | undefined)[] = [];
  readonly server = http.createServer();
  connections = 0;
  transport?: Transport;

  async open(answers: Answer[], limits?: Partial<Limits>) {
    this.server.on("connection", () => this.connections++);
    this.server.on("request", (request, response) => {
      (answers[this.urls.push(request.url) - 1] ?? answers.at(-1))?.(response);
    });
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    const server = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/prefix/`;
    const choice = { cluster: { ...BLANK_CLUSTER, server }, user: BLANK_USER, namespace: "default" };
    this.transport = await HttpTransport.open(choice, limits);
    return this.transport;
  }
}

const test = base.extend<{ script: Script }>({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
  script: async ({}, use) => {
    const script = new Script();
    await use(script);
    script.transport?.close();
    script.server.close().closeAllConnections();
  },
});

const GET = { method: "GET", path: "/api" } as const;
const PUT = { method: "PUT", path: "/api", body: {} } as const;
const status =
  (code: number, headers = {}, body: string | Buffer = "{}"): Answer =>
  (response) =>
    response.writeHead(code, headers).end(body);
const gzipped = (body: string | Buffer) => status(200, { "content-encoding": "gzip" }, gzipSync(body));
const reset: Answer = (response) => response.destroy();
const cutShort: Answer = (response) => response.write('{"a":', () => response.destroy());

test("requests share a connection, under the server's path prefix, and replies are decompressed", async ({
  script,
}) => {
  const transport = await script.open([gzipped('{"a":"é"}')]);
  await transport.send(GET);
  const reply = await transport.send({ ...GET, query: { labelSelector: "a=b&c", limit: undefined } });
  expect(reply).toEqual({ status: 200, body: { a: "é" }, serverTimeMs: expect.any(Number) });
  expect(script.urls).toEqual(["/prefix/api", "/prefix/api?labelSelector=a%3Db%26c"]);
  expect(script.connections).toBe(1);
});

test("a read is repeated after a reset, a cut reply, a 5xx and a 429", async ({ script }) => {
  const transport = await script.open([reset, cutShort, status(503), status(429), status(200)]);
  expect((await transport.send(GET)).status).toBe(200);
});

test("a read is not repeated for ever", async ({ script }) => {
  const transport = await script.open([status(502, {}, "Bad Gateway")]);
  expect(await transport.send(GET)).toMatchObject({ status: 502, body: "Bad Gateway" });
  expect(script.urls).toHaveLength(5);
});

test("a Retry-After beyond the bound ends the retries", async ({ script }) => {
  const transport = await script.open([status(429, { "retry-after": "600" })]);
  expect((await transport.send(GET)).status).toBe(429);
  expect(script.urls).toHaveLength(1);
});

test("a write is repeated only after a 429", async ({ script }) => {
  const transport = await script.open([status(429), status(500), reset, status(200)]);
  expect((await transport.send(PUT)).status).toBe(500);
  await expect(transport.send(PUT)).rejects.toThrow(ConnectionError);
  expect(script.urls).toHaveLength(3);
});

test("an eviction that a disruption budget refuses is not repeated", async ({ script }) => {
  const refusal = JSON.stringify({ details: { causes: [{ reason: "DisruptionBudget" }] } });
  const transport = await script.open([status(429, {}, refusal)]);
  expect((await transport.send({ ...PUT, method: "POST" })).status).toBe(429);
  expect(script.urls).toHaveLength(1);
});

test("a reply that is too large, is not JSON or stalls is a failure", async ({ script }) => {
  const answers = [gzipped(Buffer.alloc(129 * 1024 * 1024, " ")), status(200, {}, "<html>")];
  const transport = await script.open(answers);
  await expect(transport.send(GET)).rejects.toThrow("larger than 128 MiB");
  await expect(transport.send(GET)).rejects.toThrow("not JSON");
  answers.push((response) => response.write("{"));
  const stalled = transport.send(GET);
  await until("the request", () => script.urls.length === 3);
  transport.close();
  await expect(stalled).rejects.toThrow(ConnectionError);
});

test("a watch hands over whole lines, and is cut when it outlasts its timeout", async ({ script }) => {
  const bytes = Buffer.from('{"a":"é"}\n{"b":2}\n');
  const inTwo: Answer = (response) => response.write(bytes.subarray(0, 7), () => response.write(bytes.subarray(7)));
  const transport = await script.open([inTwo], { watchMarginMs: 0 });
  const events: unknown[] = [];
  const request = { ...GET, query: { timeoutSeconds: "2" } };
  const watch = transport.stream(request, (event) => events.push(event), new AbortController().signal);
  await expect(watch).rejects.toThrow("timed out after 2s");
  expect(events).toEqual([{ a: "é" }, { b: 2 }]);
});

test("an aborted watch resolves and hands over nothing more", async ({ script }) => {
  const transport = await script.open([(response) => response.write("1\n2\n")]);
  const stop = new AbortController();
  const events: unknown[] = [];
  await transport.stream(GET, (event) => events.push(event) && stop.abort(), stop.signal);
  expect(events).toEqual([1]);
});

test.for([
  ["https://api.example", "", true],
  ["https://localhost:6443", "", false],
  ["https://127.0.0.2", "", false],
  ["https://[::1]:6443", "", false],
  ["https://api.example", "*", false],
  ["https://api.example", "other, Example", false],
  ["https://api.example", "ample", true],
  ["https://example", ".example", true],
  ["https://api.example", "*.example:443", false],
  ["https://api.example:6443", "api.example:443", true],
  ["https://192.0.2.7", "192.0.2.0/24", false],
  ["https://192.0.2.7", "192.0.3.0/24,2.7", true],
  ["https://[2001:db8::1]:6443", "[2001:db8::1]:6443", false],
] as const)("%s with NO_PROXY=%s is proxied: %s", ([server, NO_PROXY, isProxied]) => {
  const proxy = proxyFromEnvironment(new URL(server), { https_proxy: "proxy.example:3128", NO_PROXY });
  expect(proxy).toBe(isProxied ? "http://proxy.example:3128" : undefined);
});
