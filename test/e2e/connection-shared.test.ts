/** The one HTTP/2 connection of a command that only reads. */

import { describe, expect } from "vitest";
import { exits, ls, namesOf } from "./checks.ts";
import { test, through } from "./fixture.ts";

const HTTP2 = { hasHttp2: true };
const isOfLeases = ({ url }) => url.pathname.endsWith("/leases");

describe.concurrent("reads", () => {
  test("share one connection", async ({ bed, onTestFinished }) => {
    await bed.locks.lease("op", { holder: "" });
    const proxy = await through(bed, onTestFinished, (call) => call.relay(), HTTP2);
    expect(namesOf(await ls(bed, "", proxy))).toEqual(["op"]);
    expect(proxy.connections()).toBe(1);
  });

  test.for([
    ["is reset", ({ stream }) => stream.close(2)],
    ["ends with no reply", ({ stream }) => stream.close()],
    ["is cut short", (response) => response.writeHead(200).end('{"metadata":{"resourceVersion":"1"},"items":[')],
    ["loses its connection", ({ stream }) => stream.session.destroy()],
  ] as const)("go by themselves after one %s", async ([, upset], { bed, onTestFinished }) => {
    await bed.locks.lease("op", { holder: "" });
    let upsets = 0;
    const handle = (call) =>
      isOfLeases(call) && call.response.stream && ++upsets ? upset(call.response) : call.relay();
    expect(namesOf(await ls(bed, "", await through(bed, onTestFinished, handle, HTTP2)))).toEqual(["op"]);
    expect(upsets).toBe(1);
  });

  test("have their bound there too", async ({ bed, onTestFinished }) => {
    const proxy = await through(bed, onTestFinished, (call) => isOfLeases(call) || call.relay(), HTTP2);
    expect(exits(1, await bed.run("ls --request-timeout=3s", proxy))).toContain("timed out after 3s");
  });

  test("of a release never share one", async ({ bed, onTestFinished }) => {
    await bed.locks.lease("op", { holder: "" });
    const versions = new Set();
    const handle = (call) => versions.add(call.response.req.httpVersion) && call.relay();
    exits(0, await bed.run("release op", await through(bed, onTestFinished, handle, HTTP2)));
    expect([...versions]).toEqual(["1.1"]);
  });
});
