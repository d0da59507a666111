import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const VERSION = "client.authentication.k8s.io/v1";

/** Has a kubeconfig's token come from a plugin. Each lasts 2 s, and every second run of the plugin fails. */
export function withFailingCredentialPlugin(kubeconfig: string): string {
  const config = JSON.parse(readFileSync(kubeconfig, "utf8"));
  const command = join(mkdtempSync(`${kubeconfig}-`), "plugin");
  const status = { token: config.users[0].user.token, expirationTimestamp: "%s" };
  const script = `#!/bin/sh
if rm "$0.ran" 2>/dev/null; then echo "the login service is down" >&2; exit 1; fi
touch "$0.ran"
printf '${JSON.stringify({ kind: "ExecCredential", apiVersion: VERSION, status })}' "$(date -u -d +2sec +%FT%T.%NZ)"
`;
  writeFileSync(command, script, { mode: 0o700 });
  config.users[0].user = { exec: { apiVersion: VERSION, command, interactiveMode: "Never" } };
  writeFileSync(kubeconfig, JSON.stringify(config));
  return kubeconfig;
}
