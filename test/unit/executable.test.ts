import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { findExecutable } from "../../src/kube/connection/executable.ts";
import { checkPluginPolicy } from "../../src/kube/connection/kuberc.ts";

let folder;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "kubectl-leader-path-"));
  for (const name of ["login", "login.cmd", "other"]) writeFileSync(join(folder, name), "", { mode: 0o755 });
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true });
});

test.each([
  ["login", [], "login"],
  ["login", [".exe", ".cmd"], "login.cmd"],
  ["login.cmd", [".exe", ".cmd"], "login.cmd"],
  ["other", [".exe", ".cmd"], ""],
])("%s with the extensions %j is found as %j", (command, extensions, expected) => {
  expect(basename(findExecutable(command, [folder], extensions) ?? "")).toBe(expected);
});

test.each([
  ["aliases: []", "allowed"],
  ["credentialPluginPolicy: AllowAll", "allowed"],
  ["\ufeffcredentialPluginPolicy: DenyAll\r\n", "does not allow it"],
  ["credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{name: other}, {name: login}]", "allowed"],
  ["credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{command: login}]", "allowed"],
  ["credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{name: other}, {}]", "does not allow it"],
  ["credentialPluginAllowlist: [{name: login}]", "needs the credentialPluginPolicy Allowlist"],
  ["credentialPluginPolicy: denyall", "must be AllowAll"],
])("under the kuberc %j a credential plugin is: %s", (text, expected) => {
  writeFileSync(join(folder, "kuberc"), text);
  vi.stubEnv("KUBERC", join(folder, "kuberc"));
  vi.stubEnv("KUBECTL_KUBERC", "true");
  vi.stubEnv("PATH", folder);
  const check = () => checkPluginPolicy(join(folder, "login"));
  if (expected === "allowed") expect(check).not.toThrow();
  else expect(check).toThrow(expected);
});
