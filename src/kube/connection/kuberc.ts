/** The one setting of kubectl's preferences that binds us too: which credential plugins may run. */

import fs from "node:fs";
import path from "node:path";
import { findHomeDir } from "@kubernetes/client-node/dist/config.js";
import { findExecutable } from "./executable.ts";
import { Fields } from "./fields.ts";
import { causeOf, codeOf, quoted } from "./messages.ts";

/** Throws unless the kuberc lets `executable` run. One that we cannot read lets nothing run. */
export function checkPluginPolicy(executable: string): void {
  const { KUBERC: named, KUBECTL_KUBERC: isEnabled } = process.env;
  const home = findHomeDir();
  const file = named || (home && path.join(home, ".kube", "kuberc"));
  if (!file || named === "off" || isEnabled?.toLowerCase() === "false") return;
  try {
    if (allows(Fields.parse(new TextDecoder().decode(fs.readFileSync(file))), executable)) return;
  } catch (error) {
    if (!named && codeOf(error) === "ENOENT") return;
    throw new Error(`cannot read the kuberc ${quoted(file)}: ${causeOf(error)}`);
  }
  throw new Error(`the credentialPluginPolicy in ${quoted(file)} does not allow it`);
}

function allows(preferences: Fields, executable: string): boolean {
  const policy = preferences.text("credentialPluginPolicy");
  const hasList = preferences.has("credentialPluginAllowlist");
  if (policy === "Allowlist") {
    return preferences.children("credentialPluginAllowlist").some((entry) => {
      const allowed = findExecutable(entry.text("command") || entry.text("name"));
      return allowed !== undefined && path.resolve(allowed) === path.resolve(executable);
    });
  }
  if (hasList) throw new Error("a credentialPluginAllowlist needs the credentialPluginPolicy Allowlist");
  if (["", "AllowAll", "DenyAll"].includes(policy)) return policy !== "DenyAll";
  throw new Error("its credentialPluginPolicy must be AllowAll, DenyAll or Allowlist");
}
