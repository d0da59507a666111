import { createRequire } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import type { Cluster } from "../control-plane.ts";
import { CLIENT_GO, electorCommand, FAST, type Style, USUAL } from "../elector.ts";
import type { Signs } from "../judge.ts";

/** What a container is started with. */
export interface Launch {
  cluster: Cluster;
  /** An administrator's, with the Pod's namespace as its default. The process also has it as KUBECONFIG. */
  kubeconfig: string;
  namespace: string;
  args: string[];
}

export interface Command {
  argv: string[];
  /** The container's own `env` overrides it. */
  env?: NodeJS.ProcessEnv;
  /** Absent for a program that never leads. */
  signs?: Signs;
}

export type Program = (launch: Launch) => Command | Promise<Command>;

const TSX = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;
const FOR_LIFE_ELECTOR = fileURLToPath(new URL("for-life-elector.ts", import.meta.url));

export function forLifeElector(cluster: Cluster, namespace: string, lock: string): Required<Command> {
  return {
    argv: [process.execPath, "--import", TSX, FOR_LIFE_ELECTOR, namespace, lock],
    env: { CLUSTER: JSON.stringify(cluster) },
    signs: { starts: /^became the leader$/m },
  };
}

/** What each image runs, by its name without the tag. */
export const PROGRAMS: Record<string, Program> = {
  /** `LOCK [--style STYLE] [--namespace NAME] [--version X.Y.Z] [--usual-timings]` */
  async elector({ kubeconfig, namespace, args }) {
    const text = { type: "string" } as const;
    const options = { style: text, namespace: text, version: text, "usual-timings": { type: "boolean" } } as const;
    const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
    const argv = await electorCommand({
      kubeconfig,
      namespace: values.namespace ?? namespace,
      lock: positionals[0] ?? "",
      style: values.style as Style | undefined,
      version: values.version,
      timings: values["usual-timings"] ? USUAL : FAST,
    });
    return { argv, signs: CLIENT_GO };
  },

  /** `LOCK` */
  "for-life": ({ cluster, namespace, args }) => forLifeElector(cluster, namespace, args[0] ?? ""),

  idle: () => ({ argv: ["sleep", "86400"] }),
};
