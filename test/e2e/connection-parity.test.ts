import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream";
import { beforeAll, expect, inject, test } from "vitest";
import { listerOf } from "../bed/audit.ts";
import { unique } from "../bed/names.ts";
import { spawnPlugin } from "../bed/plugin.ts";
import { type Ending, Process } from "../bed/process.ts";
import { startProxy } from "../bed/proxy.ts";
import { until } from "../bed/wait.ts";
import { BEHIND_PROXY, type Case, cases, kubeconfig, type Places } from "./connection-cases.ts";

const cluster = inject("cluster");
const { hostname, port } = new URL(cluster.server);
const keyPair = {
  crt: readFileSync(join(cluster.dir, "client.crt"), "utf8"),
  key: readFileSync(join(cluster.dir, "client.key"), "utf8"),
};
const PREFIX = "/k8s/clusters/c-1";
const ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
/** Stands in for kubectl, and runs it where the case's folder is the service account's. */
const IN_POD = `#!/bin/sh
exec unshare --map-root-user --mount sh -ec '
  mount -t tmpfs tmpfs /var/run; mkdir -p ${ACCOUNT}; cp token ca.crt namespace ${ACCOUNT}; exec "$@"
' sh "${cluster.bin}/kubectl" "$@"`;

let places: Places;

beforeAll(async () => {
  const gateway = await startProxy(cluster, ({ url, relay, response }) => {
    if (!url.pathname.startsWith(`${PREFIX}/`)) return response.writeHead(404).end();
    url.pathname = url.pathname.slice(PREFIX.length);
    return relay();
  });
  const proxy = createServer((_, response) => response.writeHead(405).end());
  proxy.on("connect", ({ url }, client) => {
    if (url !== BEHIND_PROXY) return client.destroy();
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(client, connect(Number(port), hostname), client, () => {});
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  places = {
    prefixed: gateway.cluster.server + PREFIX,
    proxy: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
  };
  return () => {
    gateway.close();
    proxy.close();
  };
});

function prepare({ config, files, env, inPod }: Case) {
  const cwd = mkdtempSync(join(cluster.dir, "with space-"));
  const all = {
    config: (typeof config === "string" ? config : kubeconfig(cluster, config)).replace("FOLDER", cwd),
    "ca.crt": cluster.ca,
    "client.crt": keyPair.crt,
    "client.key": keyPair.key,
    token: `${cluster.token}-2\n`,
    namespace: "audited-b",
    kubectl: IN_POD,
    ...files,
  };
  for (const [name, text] of Object.entries(all)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text, { mode: 0o700 });
  }
  const pod = inPod && { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
  // Where kubectl finds no server, it would otherwise try whatever listens on localhost:8080.
  return { cwd, env: { KUBECONFIG: join(cwd, "config"), KUBERNETES_MASTER: places.proxy, ...pod, ...env } };
}

function seen({ code, stderr }: Ending, selector: string) {
  expect(code, stderr).toBe(0);
  return until("the audit log", () => listerOf(cluster.dir, selector));
}

test.concurrent.for(Object.entries(cases(cluster, keyPair)))("as kubectl: %s", async ([, caseAt]) => {
  const given = caseAt(places);
  const { cwd, env } = prepare(given);
  const bin = given.inPod ? cwd : cluster.bin;
  const flags = given.flags?.split(" ") ?? [];
  const [theirs, ours] = [unique("kubectl"), unique("plugin")];

  const kubectl = new Process([join(bin, "kubectl"), "get", "leases", "-l", theirs, ...flags], {
    cwd,
    env: { HOME: cluster.dir, PATH: "/usr/bin:/bin", ...env },
  });
  kubectl.closeInput();
  const plugin = spawnPlugin({ ...cluster, bin }, ["ls", "-l", ours, ...flags], {
    kubeconfig: env.KUBECONFIG,
    viaKubectl: true,
    cwd,
    env,
  });
  const [reference, run] = await Promise.all([kubectl.finished(), plugin.finished()]);

  expect(run.stdout + run.stderr).not.toMatch(new RegExp(`s3cret|${cluster.token}`));
  if (given.sees instanceof RegExp) {
    expect([reference.code, run.code], reference.stderr + run.stderr).toEqual([1, 1]);
    expect(run.stderr).toMatch(given.sees);
  } else {
    const lister = await seen(reference, theirs);
    expect(await seen(run, ours)).toEqual(lister);
    const { user, as, namespace } = lister;
    expect(`${user.username}${as ? ` as ${as.username}` : ""} in ${namespace}`).toBe(given.sees);
  }
});
