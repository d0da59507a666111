import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, inject, test, vi } from "vitest";
import { connect } from "../../src/kube/connection/connect.ts";
import type { Transport } from "../../src/kube/transport.ts";
import { spawnPlugin } from "../bed/plugin.ts";
import { exits } from "./checks.ts";

const { server, ca, token, dir } = inject("cluster");
const EXEC_VERSION = "client.authentication.k8s.io/v1beta1";
const EXEC = `exec: {apiVersion: ${EXEC_VERSION}, command: ./plugin, interactiveMode: Never}`;

describe("who the server sees", { concurrent: false }, () => {
  let folder: string;
  let transport: Transport | undefined;
  const save = (name: string, text: string) => writeFileSync(join(folder, name), text, { mode: 0o700 });

  function saveConfig(user: string) {
    save(
      "config",
      `current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "${server}", certificate-authority: ca.crt}}]
users: [{name: u, user: {${user}}}]`,
    );
  }

  async function connectAs(user: string) {
    saveConfig(user);
    ({ transport } = await connect({ kubeconfig: join(folder, "config") }));
    return transport;
  }

  function savePlugin(status: object) {
    const credential = JSON.stringify({ kind: "ExecCredential", apiVersion: EXEC_VERSION, status });
    save("plugin", `#!/bin/sh\ncat\necho "$KUBERNETES_EXEC_INFO" >> "$0.runs"\necho '${credential}'\n`);
  }
  const pluginRuns = () => readFileSync(join(folder, "plugin.runs"), "utf8").trim().split("\n");

  beforeEach(() => {
    folder = mkdtempSync(join(dir, "with space-"));
    save("ca.crt", ca);
    vi.stubEnv("KUBERC", "off");
    save("token", `${token}\r\n`);
  });
  afterEach(() => {
    transport?.close();
    vi.unstubAllEnvs();
  });

  test("an exec plugin's user, after one run", async () => {
    savePlugin({ token });
    const connected = await connectAs(EXEC);
    const asAdmin = () => connected.send({ method: "GET", path: "/api/v1/namespaces/default" });
    expect(await Promise.all([asAdmin(), asAdmin()])).toMatchObject([{ status: 200 }, { status: 200 }]);
    expect(pluginRuns().map((info) => JSON.parse(info).spec)).toEqual([{ interactive: false }]);
  });

  const PREFERENCE = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n";
  test.for([
    ["its only document", ""],
    ["D11: a document after an empty one", "# mine\n---\n---\n"],
    ["D11: a document after one of a later version", `${PREFERENCE.replace("v1beta1", "v9")}---\n`],
  ])("nobody, where the kuberc forbids the exec plugin in %s", async ([, before]) => {
    savePlugin({ token });
    save("kuberc", `${before}${PREFERENCE}credentialPluginPolicy: DenyAll\n`);
    saveConfig(EXEC);
    const options = { kubeconfig: join(folder, "config"), env: { KUBERC: join(folder, "kuberc") } };
    expect(exits(1, await spawnPlugin(inject("cluster"), ["ls"], options).finished())).toContain("does not allow it");
    expect(pluginRuns).toThrow("ENOENT");
  });

  test.for([{ token: "revoked" }, { token: "old", expirationTimestamp: "2020-01-01T00:00:00Z" }])(
    "an exec plugin's user, after renewing %j",
    async (first) => {
      savePlugin(first);
      const connected = await connectAs(EXEC);
      savePlugin({ token });
      expect((await connected.send({ method: "GET", path: "/api/v1/namespaces/default" })).status).toBe(200);
      expect(pluginRuns()).toHaveLength(2);
    },
  );

  test.for([
    ["tokenFile: token, as-groups: [a]", "without as"],
    ["token: s3cret, username: me", "both a token and a password"],
    ["username: me, password: *s3cret", "not valid YAML at line 4"],
    ["auth-provider: {name: gcp}", "use an exec plugin"],
    ["auth-provider: {name: oidc, config: {id-token: s3cret}}", "no valid OIDC id-token"],
    [`exec: {apiVersion: ${EXEC_VERSION}, command: ./absent, installHint: "Get it\\nhere"}`, "Get it here"],
  ] as const)("nobody, given %s", async ([user, cause]) => {
    const message = await connectAs(user).catch((error) => error.message);
    expect(message).toContain(cause);
    expect(message).not.toMatch(/s3cret|\n/);
  });
});
