import { appendFileSync, mkdtempSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Cluster } from "./control-plane.ts";
import { Process } from "./process.ts";

const CODE_CACHE = fileURLToPath(new URL("code-cache.cjs", import.meta.url));
const LAUNCHER = fileURLToPath(new URL("../../bin/kubectl-leader", import.meta.url));

/** In the cluster's folder: each command that the plugin has advised. */
export const ADVICE_FILE = "advice";

export interface PluginOptions {
  /** The value of KUBECONFIG. */
  kubeconfig: string;
  /** Added to the clean environment; undefined removes a variable. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** Runs it on a pseudo-terminal: both streams arrive as stdout, and `type` answers prompts. Linux only. */
  terminal?: boolean;
  columns?: number;
  /** Another build of the plugin than the one under test. */
  executable?: string;
  /** kubectl only finds the plugin and becomes it, which adds a quarter to the cost of a run. */
  viaKubectl?: boolean;
}

/** Starts the plugin, with nothing of the developer's environment or home in reach. */
export function spawnPlugin(cluster: Cluster, args: string[], options: PluginOptions): Process {
  const home = mkdtempSync(join(cluster.dir, "home-"));
  symlinkSync(
    resolve(options.executable || process.env.KUBECTL_LEADER_TEST_PLUGIN || LAUNCHER),
    join(home, "kubectl-leader"),
  );
  const env = {
    HOME: home,
    CODE_CACHE_FOLDER: cluster.dir,
    PATH: [home, cluster.bin, dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter),
    KUBECONFIG: options.kubeconfig,
    TERM: "xterm-256color",
    // Parsing Node's public roots takes a quarter of a run, and the bed's servers have authorities of their own.
    NODE_OPTIONS: `--use-openssl-ca --require "${CODE_CACHE}"`,
    SSL_CERT_FILE: "/dev/null",
    ...options.env,
  };
  const argv = [...(options.viaKubectl ? [join(cluster.bin, "kubectl"), "leader"] : ["kubectl-leader"]), ...args];
  const plugin = new Process(options.terminal ? onTerminal(argv, options.columns) : argv, {
    env,
    cwd: options.cwd ?? home,
  });
  if (!options.terminal) plugin.closeInput();
  if (!options.terminal && !options.executable) plugin.on("line", (line) => noteAdvice(cluster, line));
  return plugin;
}

function noteAdvice({ dir }: Cluster, line: string): void {
  const [, text, json] = /: {2}(kubectl .*)$|"command": ("kubectl .*"),$/.exec(line) ?? [];
  if (text || json) appendFileSync(join(dir, ADVICE_FILE), `${text ?? JSON.parse(json)}\n`);
}

function onTerminal(argv: string[], columns = 120): string[] {
  const quoted = argv.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
  return ["script", "--quiet", "--return", "--command", `stty cols ${columns} rows 40; exec ${quoted}`, "/dev/null"];
}
