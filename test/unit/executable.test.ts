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

const preference = (body, version = "v1beta1") =>
  `apiVersion: kubectl.config.k8s.io/${version}\nkind: Preference\n${body}\n`;
const DENY = preference("credentialPluginPolicy: DenyAll");
const allowing = (list) => preference(`credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: ${list}`);

test.each([
  ["", "allowed"],
  [preference("aliases: []"), "allowed"],
  [preference("credentialPluginPolicy: AllowAll"), "allowed"],
  [`\ufeff${DENY.replaceAll("\n", "\r\n")}`, "does not allow it"],
  [allowing("[{name: other}, {name: login}]"), "allowed"],
  [allowing("[{command: login}]"), "allowed"],
  [allowing("[{name: other}, {}]"), "does not allow it"],
  [preference("credentialPluginAllowlist: [{name: login}]"), "needs the credentialPluginPolicy Allowlist"],
  [preference("credentialPluginPolicy: denyall"), "must be AllowAll"],
  [`# mine\n---\n---\r\n${DENY}`, "does not allow it"],
  [`${preference("aliases: []", "v2")}--- # next\n${DENY}`, "does not allow it"],
  [`${preference("aliases: 3")}---\n${DENY}`, "does not allow it"],
  [`a: [\n---\n${DENY}`, "does not allow it"],
  [`${preference("aliases: []")}---\n${DENY}`, "allowed"],
  [preference("credentialPluginPolicy: DenyAll", "v1alpha1"), "allowed"],
  ["credentialPluginPolicy: DenyAll", "no valid Preference"],
])("under the kuberc %j a credential plugin is: %s", (text, expected) => {
  writeFileSync(join(folder, "kuberc"), text);
  vi.stubEnv("KUBERC", join(folder, "kuberc"));
  vi.stubEnv("KUBECTL_KUBERC", "true");
  vi.stubEnv("PATH", folder);
  const check = () => checkPluginPolicy(join(folder, "login"));
  if (expected === "allowed") expect(check).not.toThrow();
  else expect(check).toThrow(expected);
});
