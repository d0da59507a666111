import { join } from "node:path";
import { binaries, DEFAULT_VERSION, minorOf, OLD_VERSION } from "./binaries.ts";
import type { Signs } from "./judge.ts";
import { Process } from "./process.ts";

export interface Timings {
  leaseSeconds: number;
  renewSeconds: number;
  retrySeconds: number;
}

export const FAST: Timings = { leaseSeconds: 4, renewSeconds: 3, retrySeconds: 0.5 };
/** What most operators run with. */
export const USUAL: Timings = { leaseSeconds: 15, renewSeconds: 10, retrySeconds: 2 };

/** The plugin's name for each style, and client-go's. */
const RESOURCE_LOCKS = {
  lease: "leases",
  configmap: "configmaps",
  endpoints: "endpoints",
  "configmap+lease": "configmapsleases",
  "endpoints+lease": "endpointsleases",
};

export type Style = keyof typeof RESOURCE_LOCKS;

export interface ElectorOptions {
  kubeconfig: string;
  namespace: string;
  lock: string;
  style?: Style;
  /** By default the newest version that still has the style. */
  version?: string;
  timings?: Timings;
  /** The elector's identity is `<hostname>_<uuid>`, so a Pod's name here makes it that Pod's. Linux only. */
  hostname?: string;
}

/** client-go logs no reliable end of a term, so a leader counts as one until its process has gone. */
export const CLIENT_GO: Signs = { starts: /successfully acquired lease/i };
export const CAMPAIGNING = /attempting to acquire leader lease/i;

/** A real client-go elector: kube-controller-manager with one idle controller. It exits when it loses the lock. */
export async function spawnElector({ hostname, ...options }: ElectorOptions): Promise<Process> {
  return new Process([...(hostname ? withHostname(hostname) : []), ...(await electorCommand(options))]).favour();
}

export async function electorCommand(options: Omit<ElectorOptions, "hostname">): Promise<string[]> {
  const { kubeconfig, namespace, lock, style = "lease", timings = FAST } = options;
  const version = options.version ?? (style === "lease" ? DEFAULT_VERSION : OLD_VERSION);
  return [
    join(await binaries(version), "kube-controller-manager"),
    `--kubeconfig=${kubeconfig}`,
    "--controllers=ttl",
    "--secure-port=0",
    ...(minorOf(version) < 24 ? ["--port=0"] : []),
    `--leader-elect-resource-namespace=${namespace}`,
    `--leader-elect-resource-name=${lock}`,
    `--leader-elect-resource-lock=${RESOURCE_LOCKS[style]}`,
    `--leader-elect-lease-duration=${timings.leaseSeconds}s`,
    `--leader-elect-renew-deadline=${timings.renewSeconds}s`,
    `--leader-elect-retry-period=${timings.retrySeconds}s`,
  ];
}

/** The words to put before a command so that it runs under a hostname of its own. */
export function withHostname(hostname: string): string[] {
  const asRoot = process.getuid?.() === 0 ? [] : ["--user", "--map-root-user"];
  return ["unshare", ...asRoot, "--uts", "/bin/sh", "-c", 'hostname "$0" && exec "$@"', hostname];
}
