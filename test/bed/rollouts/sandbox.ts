import type { Json } from "../api.ts";
import { AppSandbox } from "../app-sandbox.ts";
import type { Cluster } from "../control-plane.ts";
import { unique } from "../names.ts";
import { until } from "../wait.ts";
import { Kubelet } from "./kubelet.ts";
import { type App, manifestOf } from "./manifests.ts";

const ELECTOR_RIGHTS = { verbs: ["get", "create", "update"], resources: ["leases", "configmaps", "endpoints"] };

/** A sandbox on a rollout plane, in which Pods really run. */
export class RolloutSandbox extends AppSandbox<App> {
  readonly kubelet = new Kubelet(this, (container) => this.judgeOf(container));

  static override async create(cluster: Cluster, namespace = unique("test")): Promise<RolloutSandbox> {
    const sandbox = new RolloutSandbox(cluster, namespace);
    await sandbox.api.create({ kind: "Namespace", metadata: { name: namespace } });
    await sandbox.grant("default", ELECTOR_RIGHTS);
    return sandbox;
  }

  protected override manifestOf(app: App): Json {
    return manifestOf(app);
  }

  /** Creates an app, and returns once all its Pods run and one leads. */
  async deploy(app: App): Promise<void> {
    await this.apply(app);
    await this.rolledOut(app);
    await until("a leader", () => [...this.judges.values()].some(({ leaders }) => leaders.length > 0));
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

  override async close(): Promise<void> {
    await this.kubelet.close().finally(() => super.close());
  }
}
