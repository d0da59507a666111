import fs from "node:fs";
import path from "node:path";
import { findHomeDir } from "@kubernetes/client-node/dist/config.js";
import { type Cluster, type Context, readCluster, readContext, readUser, type User } from "./entries.ts";
import { Fields } from "./fields.ts";
import { causeOf, codeOf, quoted } from "./messages.ts";

export interface Kubeconfig {
  currentContext: string;
  clusters: Map<string, Cluster>;
  users: Map<string, User>;
  contexts: Map<string, Context>;
}

/**
 * Merges the files that kubectl would read: the first to set the current context, or to define a name, wins.
 * client-node's loader is not used because it lets the last file choose the context and drops fields silently.
 */
export function loadKubeconfig(explicitFile: string | undefined): Kubeconfig {
  const merged: Kubeconfig = { currentContext: "", clusters: new Map(), users: new Map(), contexts: new Map() };
  for (const file of kubeconfigFiles(explicitFile)) {
    try {
      mergeFile(merged, file);
    } catch (error) {
      if (!explicitFile && codeOf(error) === "ENOENT") continue;
      throw new Error(`cannot read the kubeconfig ${quoted(file)}: ${causeOf(error)}`);
    }
  }
  return merged;
}

export function kubeconfigFiles(explicitFile: string | undefined): string[] {
  if (explicitFile) return [explicitFile];
  if (process.env.KUBECONFIG) return [...new Set(process.env.KUBECONFIG.split(path.delimiter))].filter(Boolean);
  const home = findHomeDir();
  return home ? [path.join(home, ".kube", "config")] : [];
}

function mergeFile(merged: Kubeconfig, file: string): void {
  const root = Fields.parse(new TextDecoder("utf-8", { fatal: true }).decode(fs.readFileSync(file)));
  if ((root.text("kind") || "Config") !== "Config" || (root.text("apiVersion") || "v1") !== "v1") {
    throw new Error("its kind must be Config and its apiVersion v1");
  }
  const folder = path.resolve(path.dirname(file));
  merged.currentContext ||= root.text("current-context");
  mergeEntries(merged.clusters, root, "cluster", (fields) => readCluster(fields, folder));
  mergeEntries(merged.users, root, "user", (fields) => readUser(fields, folder));
  mergeEntries(merged.contexts, root, "context", readContext);
}

function mergeEntries<T>(merged: Map<string, T>, root: Fields, kind: string, read: (fields: Fields) => T): void {
  const namesInFile = new Set<string>();
  for (const item of root.children(`${kind}s`)) {
    const name = item.text("name");
    if (namesInFile.has(name)) throw new Error(`it defines the ${kind} ${quoted(name)} twice`);
    namesInFile.add(name);
    const entry = read(item.child(kind));
    if (!merged.has(name)) merged.set(name, entry);
  }
}
