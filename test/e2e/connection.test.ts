import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { delimiter, join } from "node:path";
import { expect } from "vitest";
import { unique } from "../bed/names.ts";
import type { Ending } from "../bed/process.ts";
import type { Sandbox } from "../bed/sandbox.ts";
import { test } from "./fixture.ts";

function save(bed: Sandbox, text: string | Buffer): string {
  const file = join(bed.cluster.dir, unique("config"));
  writeFileSync(file, text);
  return file;
}

/** Its current context is `context`, in the sandbox's namespace. */
function configOf(bed: Sandbox, { context = "main", server = bed.cluster.server, token = bed.cluster.token } = {}) {
  return `current-context: ${context}
contexts:
- {name: ${context}, context: {cluster: bed, user: bed, namespace: ${bed.namespace}}}
clusters:
- name: bed
  cluster:
    server: ${server}
    certificate-authority-data: ${Buffer.from(bed.cluster.ca).toString("base64")}
- {name: unrelated, cluster: {}}
users:
- {name: bed, user: {token: "${token}"}}
`;
}

function createLease(bed: Sandbox, name: string) {
  const spec = { holderIdentity: "someone", leaseDurationSeconds: 15, leaseTransitions: 1 };
  return bed.api.create({ kind: "Lease", metadata: { namespace: bed.namespace, name }, spec });
}

function expectListed({ code, stdout, stderr }: Ending, name: string) {
  expect(code, stderr).toBe(0);
  expect(stdout.match(/lock-\w+/g)).toEqual([name]);
}

function expectFailure({ code, stdout, stderr }: Ending, cause: string) {
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).toMatch(/^error: .*\n$/);
  expect(stderr).toContain(cause);
}

test("without a kubeconfig it says so", async ({ bed }) => {
  expectFailure(await bed.run("ls", { env: { KUBECONFIG: undefined } }), "no cluster is configured");
});

test("a flag that names nothing is not replaced by a default", async ({ bed }) => {
  expectFailure(await bed.run("ls --kubeconfig absent"), 'kubeconfig "absent": no such file');
  expectFailure(await bed.run("ls --context absent"), 'no context "absent"');
});

test("a server that never answers, and one that is down, are named", async ({ bed }) => {
  const silent = createServer((socket) => socket.on("error", () => {}).resume()).listen(0, "127.0.0.1");
  await once(silent, "listening");
  const server = `https://127.0.0.1:${(silent.address() as AddressInfo).port}`;
  const kubeconfig = save(bed, configOf(bed, { server }));
  const unanswered = await bed.run("ls", { kubeconfig }).finally(() => silent.close());
  expectFailure(unanswered, `${server} failed: timed out after 15s`);
  expectFailure(await bed.run("ls", { kubeconfig }), `${server} failed: connection refused`);
});

test("-n, --context and --kubeconfig choose, and otherwise the first file wins", async ({ bed, elsewhere }) => {
  await Promise.all([createLease(bed, "lock-here"), createLease(elsewhere, "lock-there")]);
  const first = save(bed, configOf(bed));
  const second = save(bed, configOf(elsewhere, { context: "other", token: "shadowed-by-the-first-file" }));
  const kubeconfig = ["absent", save(bed, ""), first, "", second].join(delimiter);

  expectListed(await bed.run("ls", { kubeconfig }), "lock-here");
  expectListed(await bed.run("ls --context other", { kubeconfig }), "lock-there");
  expectListed(await bed.run(["ls", "-n", elsewhere.namespace], { kubeconfig }), "lock-there");
  expectListed(await bed.run(["ls", "--kubeconfig", elsewhere.kubeconfig], { kubeconfig }), "lock-there");
});

test("a kubeconfig saved on Windows is read, or its encoding is named", async ({ bed }) => {
  await createLease(bed, "lock-here");
  const text = `\ufeff${configOf(bed).replaceAll("\n", "\r\n")}`;
  expectListed(await bed.run("ls", { kubeconfig: save(bed, text) }), "lock-here");
  expectFailure(await bed.run("ls", { kubeconfig: save(bed, Buffer.from(text, "utf16le")) }), "save it as UTF-8");
});
