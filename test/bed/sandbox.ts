import { join } from "node:path";
import { type Account, createAccount, type Right, writeKubeconfig } from "./access.ts";
import { Api, type Json } from "./api.ts";
import { writesIn } from "./audit.ts";
import type { Cluster } from "./control-plane.ts";
import { CAMPAIGNING, CLIENT_GO, type ElectorOptions, spawnElector, withHostname } from "./elector.ts";
import { Judge } from "./judge.ts";
import { Locks } from "./locks.ts";
import { unique } from "./names.ts";
import { type PluginOptions, spawnPlugin } from "./plugin.ts";
import { type Ending, GO_SETTINGS, Process } from "./process.ts";
import { forLifeElector } from "./rollouts/programs.ts";
import { until } from "./wait.ts";
import { Workloads } from "./workloads.ts";

export type SandboxElectorOptions = Partial<Omit<ElectorOptions, "lock">> & {
  /** Runs it under this Pod's name. */
  pod?: Json;
};

/** The label of a namespace that the fence policy of a shared plane leaves out. */
export const UNGUARDED = "unguarded";

const wordsOf = (args: string | string[]) => (typeof args === "string" ? args.split(" ").filter(Boolean) : args);

/** A namespace with its own builders, electors and judge. `close` ends every process that it started. */
export class Sandbox {
  readonly api: Api;
  readonly workloads: Workloads;
  readonly locks: Locks;
  readonly judge = new Judge();
  /** An administrator's, with this namespace as its default. */
  readonly kubeconfig: string;
  /** The user agents that write here for the bed, beside those that always do. */
  protected readonly otherWriters?: RegExp;
  readonly #processes: Process[] = [];

  static async create(cluster: Cluster, namespace = unique("test")): Promise<Sandbox> {
    const sandbox = new Sandbox(cluster, namespace);
    await sandbox.api.create({ kind: "Namespace", metadata: { name: namespace } });
    return sandbox;
  }

  /** For a namespace that exists already. */
  constructor(
    readonly cluster: Cluster,
    readonly namespace: string,
  ) {
    this.api = new Api(cluster);
    this.workloads = new Workloads(this.api, namespace);
    this.locks = new Locks(this.api, namespace);
    this.kubeconfig = writeKubeconfig(cluster, { namespace });
  }

  /** Takes this namespace out of the fence policy, which the plugin then cannot install either. */
  async unguarded(): Promise<void> {
    await this.api.patch(
      { kind: "Namespace", metadata: { name: this.namespace } },
      { metadata: { labels: { [UNGUARDED]: "" } } },
    );
    const metadata = { labels: { "kubectl-leader/guarded": "true" } };
    const canary = await this.locks.lease("canary", { holder: "a", metadata });
    await until("the policy to let go", () =>
      this.api.patch(canary, { spec: { holderIdentity: "b" } }).catch(() => false),
    );
    await this.api.delete(canary);
  }

  account(...rights: Right[]): Promise<Account> {
    return this.grant(unique("account"), ...rights);
  }

  /** Like `account`, under a name of the caller's choice. */
  grant(name: string, ...rights: Right[]): Promise<Account> {
    return createAccount(this.cluster, this.api, { namespace: this.namespace, name }, rights);
  }

  /** Starts an elector, which the judge knows as `who`, and returns once it is campaigning. */
  async elector(who: string, lock: string, { pod, ...options }: SandboxElectorOptions = {}): Promise<Process> {
    const defaults = { kubeconfig: this.kubeconfig, namespace: this.namespace, hostname: pod?.metadata.name };
    const elector = this.adopt(await spawnElector({ ...defaults, ...options, lock }));
    this.judge.follow(who, elector, CLIENT_GO);
    await elector.printed(CAMPAIGNING);
    return elector;
  }

  /** Starts an elector and returns once it leads. */
  async leader(who: string, lock: string, options?: SandboxElectorOptions): Promise<Process> {
    const elector = await this.elector(who, lock, options);
    await elector.printed(CLIENT_GO.starts);
    return elector;
  }

  /** Starts a for-life elector under this Pod's name, and returns once it leads. */
  async leaderForLife(who: string, lock: string, pod: Json): Promise<Process> {
    const { argv, env, signs } = forLifeElector(this.cluster, this.namespace, lock);
    const options = { env: { PATH: process.env.PATH, ...env } };
    const elector = this.adopt(new Process([...withHostname(pod.metadata.name), ...argv], options));
    this.judge.follow(who, elector, signs);
    await elector.printed(signs.starts);
    return elector;
  }

  /** Starts `kubectl leader ARGS`. A string is split at spaces. */
  spawn(args: string | string[], options: Partial<PluginOptions> = {}): Process {
    return this.adopt(spawnPlugin(this.cluster, wordsOf(args), { kubeconfig: this.kubeconfig, ...options }));
  }

  /** Runs `kubectl leader ARGS` to its end. */
  run(args: string | string[], options?: Partial<PluginOptions>): Promise<Ending> {
    return this.spawn(args, options).finished();
  }

  /** Runs the server's own kubectl as the administrator. A string is split at spaces. */
  kubectl(args: string | string[], input = ""): Promise<Ending> {
    const { bin, dir } = this.cluster;
    const argv = [join(bin, "kubectl"), ...wordsOf(args)];
    const kubectl = this.adopt(new Process(argv, { env: { ...GO_SETTINGS, HOME: dir, KUBECONFIG: this.kubeconfig } }));
    kubectl.type(input);
    kubectl.closeInput();
    return kubectl.finished();
  }

  /** Every write that the plugin has tried in this namespace, by the API server's own account. */
  async writes(): Promise<string[]> {
    return (await writesIn(this.cluster.dir, this.namespace, this.otherWriters)).filter(
      (write) => !write.endsWith("(dry run)"),
    );
  }

  /** Ends this process with the sandbox. */
  adopt(process: Process): Process {
    this.#processes.push(process);
    return process;
  }

  async close(): Promise<void> {
    await Promise.all(this.#processes.map((process) => process.kill()));
    this.api.close();
  }
}
