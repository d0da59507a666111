import { mkdtempSync, writeFileSync } from "node:fs";
import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { writeKubeconfig } from "../bed/access.ts";
import { startProxy } from "../bed/proxy.ts";
import { exits } from "./checks.ts";
import { EXEC, execPlugin, kubeconfig } from "./connection-cases.ts";
import { test } from "./fixture.ts";

describe.concurrent("a connection", () => {
  test("is repeated in advice, with a placeholder for a secret that must be filled in", async ({ bed }) => {
    await bed.locks.forLife("op", await bed.workloads.pod());
    const { server, token } = bed.cluster;
    const carried = [
      "--cluster=bed",
      "--user=bed",
      `--server=${server}`,
      "--token=REDACTED",
      "--as=bo",
      "--as-group=a",
      "--as-group=system:masters",
      "--as-uid=u",
      "--insecure-skip-tls-verify",
    ];
    const given = carried.map((flag) => flag.replace("REDACTED", token));
    const output = exits(3, await bed.run(["release", "op", ...given, "--request-timeout=1m"]));
    expect(output).toContain(` ${carried.join(" ")}\n`);
    expect(output).not.toContain(token);
    expect(exits(1, await bed.run(["release", "op", ...carried]))).toContain("--token: put the real value");
  });

  test.for(["--server=https://me:s3cret@127.0.0.1", "--tokn=s3cret", "--context --token=s3cret", "--token=s3cret\nx"])(
    "with %j fails without the secret",
    async (flag, { bed }) => {
      expect(exits(1, await bed.run(`ls ${flag}`))).not.toContain("s3cret");
    },
  );

  test("is logged by -v on stderr, without credentials", async ({ bed, onTestFinished }) => {
    const headers: IncomingHttpHeaders[] = [];
    const proxy = await startProxy(bed.cluster, ({ response, relay }) => headers.push(response.req.headers) && relay());
    onTestFinished(proxy.close);
    // With no holder to look for, ls would end without the replies about Pods and Nodes.
    await bed.locks.forLife("op-lock", await bed.workloads.pod());
    const flags = ["-s", proxy.cluster.server, "--disable-compression", "-v=9"];
    const run = await bed.run(["ls", "-o", "json", ...flags]);
    expect(exits(0, run)).not.toContain(bed.cluster.token);
    expect(JSON.parse(run.stdout).items).toMatchObject([{ name: "op-lock" }]);
    expect(run.stderr.match(/^GET https:\S+ 200 in \d+ ms$/gm)).toHaveLength(headers.length);
    expect(headers.filter((sent) => sent["accept-encoding"])).toEqual([]);
  });

  test("sends --username and --password, and waits for --request-timeout", async ({ bed, onTestFinished }) => {
    const sent = new Set();
    const proxy = await startProxy(bed.cluster, ({ response }) => sent.add(response.req.headers.authorization));
    onTestFinished(proxy.close);
    const options = { kubeconfig: writeKubeconfig(proxy.cluster, { token: "" }) };
    const run = await bed.run("ls --username me --password s3cret --request-timeout 5", options);
    expect(exits(1, run)).toContain("timed out after 5s");
    expect([...sent]).toEqual([`Basic ${btoa("me:s3cret")}`]);
  });

  test.for(["tokenFile: token", EXEC])("outlasts its token, given %s", async (user, { bed, onTestFinished }) => {
    const folder = mkdtempSync(join(bed.cluster.dir, "renewal-"));
    const save = (name: string, text: string) => writeFileSync(join(folder, name), text, { mode: 0o700 });
    let valid: string;
    const issue = (token: string) => {
      save("token", token);
      save("plugin", execPlugin({ token }));
      valid = `Bearer ${token}`;
    };
    // The server's own tokens last ten minutes or more, so the proxy is what lets one expire.
    const replies: ServerResponse[] = [];
    const proxy = await startProxy(bed.cluster, ({ response, relay }) => {
      if (response.req.headers.authorization !== valid) return response.writeHead(401).end();
      return replies.push(response) && relay();
    });
    onTestFinished(proxy.close);
    save("ca.crt", bed.cluster.ca);
    save("config", kubeconfig(proxy.cluster, { user }));
    issue(bed.cluster.token);

    await bed.locks.lease("before", { holder: "a" });
    const watch = bed.spawn(["ls", "-w", "-n", bed.namespace], { kubeconfig: join(folder, "config") });
    await watch.printed(/before/);
    issue(`${bed.cluster.token}-2`);
    for (const reply of replies) if (!reply.writableEnded) reply.destroy();
    await bed.locks.lease("renewed", { holder: "b" });
    await watch.printed(/renewed/);
  });
});
