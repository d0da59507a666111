/** Gives the command after `--` the cluster that we were given, through its environment. Its own flags still win. */

import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { choose } from "../kube/connection/choose.ts";
import type { ConnectionFlags } from "../kube/connection/connect.ts";
import { inClusterAccount } from "../kube/connection/in-cluster.ts";
import { kubeconfigFiles, loadKubeconfig } from "../kube/connection/kubeconfig.ts";
import { serverAddress } from "../kube/connection/route.ts";
import { RefusalError } from "../output/words/outcome.ts";

export interface HandDown {
  /** May write a file, which holds the name of a context and nothing else. */
  environment(): NodeJS.ProcessEnv;
  /** Deletes that file. */
  remove(): void;
}

/** Refuses if the command would still reach another server than we do. */
export function handDownCluster(flags: ConnectionFlags): HandDown {
  const { kubeconfig, context } = flags;
  const files = kubeconfigFiles(kubeconfig).map((file) => path.resolve(file));
  const config = loadKubeconfig(kubeconfig);
  const serverWith = (some: ConnectionFlags) => serverAddress(choose(config, some, inClusterAccount()).cluster.server);
  const ours = serverWith(flags);
  // Helm puts these two before its kubeconfig.
  const { HELM_KUBECONTEXT: helmContext, ...rest } = process.env;
  const ways: [string, ConnectionFlags][] = [
    ["its kubeconfig", { context }],
    ["HELM_KUBECONTEXT", { context: context || helmContext }],
    ["HELM_KUBEAPISERVER", { context, server: rest.HELM_KUBEAPISERVER }],
  ];
  for (const [what, theirs] of ways) {
    if (orNothing(() => serverWith(theirs)) === ours) continue;
    throw new RefusalError(`the upgrade command might change another cluster: ${what} does not lead to ${ours}`, {
      purpose:
        "put that cluster in a kubeconfig, and choose it with --kubeconfig or --context, which the command gets too",
    });
  }
  if (files.some((file) => file.includes(path.delimiter)) && kubeconfig) {
    throw new RefusalError(
      `KUBECONFIG cannot pass a path with "${path.delimiter}" on to the upgrade command: move the file`,
    );
  }

  let folder: string | undefined;
  return {
    environment() {
      if (!kubeconfig && !context) return process.env;
      const env = context ? rest : process.env;
      if (!context || context === config.currentContext) return { ...env, KUBECONFIG: files.join(path.delimiter) };
      folder = fs.mkdtempSync(path.join(os.tmpdir(), "kubectl-leader-"));
      const first = path.join(folder, "context");
      fs.writeFileSync(first, JSON.stringify({ apiVersion: "v1", kind: "Config", "current-context": context }));
      return { ...env, KUBECONFIG: [first, ...files].join(path.delimiter) };
    },
    remove: () => folder && fs.rmSync(folder, { recursive: true, force: true }),
  };
}

function orNothing(find: () => string): string | undefined {
  try {
    return find();
  } catch {
    return undefined;
  }
}
