import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Json } from "../api.ts";
import type { Cluster } from "../control-plane.ts";
import { Judge } from "../judge.ts";
import { unique } from "../names.ts";
import { GO_SETTINGS, Process } from "../process.ts";
import { Sandbox } from "../sandbox.ts";
import { until } from "../wait.ts";
import { Kubelet } from "./kubelet.ts";
import { type App, manifestOf } from "./manifests.ts";

const ELECTOR_RIGHTS = { verbs: ["get", "create", "update"], resources: ["leases", "configmaps", "endpoints"] };

/** A sandbox on a rollout plane, in which Pods really run. */
export class RolloutSandbox extends Sandbox {
  readonly #judges = new Map([["main", this.judge]]);
  readonly kubelet = new Kubelet(this, (container) => this.judgeOf(container));

  static override async create(cluster: Cluster, namespace = unique("test")): Promise<RolloutSandbox> {
    const sandbox = new RolloutSandbox(cluster, namespace);
    await sandbox.api.create({ kind: "Namespace", metadata: { name: namespace } });
    await sandbox.grant("default", ELECTOR_RIGHTS);
    return sandbox;
  }

  /** Containers of one name compete with each other. `judge` is that of those named `main`. */
  judgeOf(container: string): Judge {
    const judge = this.#judges.get(container) ?? new Judge();
    this.#judges.set(container, judge);
    return judge;
  }

  /** The `kubectl apply` command for an app, to run or to wrap. */
  applying(app: App): string[] {
    const file = join(this.cluster.dir, `${unique("manifest")}.json`);
    writeFileSync(file, JSON.stringify(manifestOf(app)));
    return [join(this.cluster.bin, "kubectl"), "apply", "--validate=false", "--filename", file];
  }

  /** Creates or updates an app, and returns without waiting for its Pods. */
  async apply(app: App): Promise<void> {
    await this.exec(this.applying(app));
  }

  /** Creates an app, and returns once all its Pods run and one leads. */
  async deploy(app: App): Promise<void> {
    await this.apply(app);
    await this.rolledOut(app);
    await until("a leader", () => [...this.#judges.values()].some(({ leaders }) => leaders.length > 0));
  }

  /** Waits until the namespace has this app's Pods, all running, and no others. */
  async rolledOut({ version, replicas = 2 }: App, timeoutMs?: number): Promise<void> {
    const isCurrent = ({ spec, status }: Json) =>
      spec.containers[0].image.endsWith(`:${version}`) && status.phase === "Running";
    const isDone = async () => {
      const pods = await this.api.list("Pod", this.namespace);
      return pods.length === replicas && pods.every(isCurrent);
    };
    await until(`the rollout of ${version}`, isDone, timeoutMs);
  }

  /** The folder of a Helm chart with an app and any other objects. */
  chart(app: App, ...objects: Json[]): string {
    const folder = mkdtempSync(join(this.cluster.dir, "chart-"));
    writeFileSync(join(folder, "Chart.yaml"), JSON.stringify({ apiVersion: "v2", name: "op", version: "1.0.0" }));
    mkdirSync(join(folder, "templates"));
    for (const [index, object] of [manifestOf(app), ...objects].entries()) {
      writeFileSync(join(folder, "templates", `${index}.yaml`), JSON.stringify(object, null, 2));
    }
    return folder;
  }

  /** Runs a tool such as Helm against this namespace, and throws if it fails. */
  async exec(argv: string[]): Promise<string> {
    const env = { ...GO_SETTINGS, HOME: mkdtempSync(join(this.cluster.dir, "home-")), KUBECONFIG: this.kubeconfig };
    const { code, stdout, stderr } = await this.adopt(new Process(argv, { env })).finished();
    if (code !== 0) throw new Error(`${argv.join(" ")} exited with ${code}\n${stdout}${stderr}`);
    return stdout;
  }

  override async close(): Promise<void> {
    await this.kubelet.close().finally(() => super.close());
  }
}
