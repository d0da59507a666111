/** The one setting of kubectl's preferences that binds us too: which credential plugins may run. */

import fs from "node:fs";
import path from "node:path";
import { findHomeDir } from "@kubernetes/client-node/dist/config.js";
import { findExecutable } from "./executable.ts";
import { Fields } from "./fields.ts";
import { causeOf, codeOf, quoted } from "./messages.ts";

const WITH_POLICY = "kubectl.config.k8s.io/v1beta1";
const VERSIONS = ["kubectl.config.k8s.io/v1alpha1", WITH_POLICY];
const SEPARATOR = /^---[^\S\n]*(?:#.*)?$/m;

/** Throws unless the kuberc lets `executable` run. A file that we cannot open lets nothing run. */
export function checkPluginPolicy(executable: string): void {
  const { KUBERC: named, KUBECTL_KUBERC: isEnabled } = process.env;
  const home = findHomeDir();
  const file = named || (home && path.join(home, ".kube", "kuberc"));
  if (!file || named === "off" || isEnabled?.toLowerCase() === "false") return;
  try {
    const documents = new TextDecoder().decode(fs.readFileSync(file)).split(SEPARATOR);
    const preferences = documents.map(asPreferences).find(Boolean);
    if (named && !preferences && documents.join("").trim()) throw new Error("it has no valid Preference");
    if (preferences?.text("apiVersion") !== WITH_POLICY || allows(preferences, executable)) return;
  } catch (error) {
    if (!named && codeOf(error) === "ENOENT") return;
    throw new Error(`cannot read the kuberc ${quoted(file)}: ${causeOf(error)}`);
  }
  throw new Error(`the credentialPluginPolicy in ${quoted(file)} does not allow it`);
}

/** kubectl goes by the first document that it can decode, and passes over any other. */
function asPreferences(document: string): Fields | undefined {
  try {
    const fields = Fields.parse(document);
    // Each of these throws on a value of the wrong type.
    fields.text("credentialPluginPolicy");
    for (const list of ["aliases", "defaults", "credentialPluginAllowlist"]) fields.children(list);
    return fields.text("kind") === "Preference" && VERSIONS.includes(fields.text("apiVersion")) ? fields : undefined;
  } catch {
    return undefined;
  }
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
