import type { Json } from "../api.ts";
import { AppSandbox } from "../app-sandbox.ts";
import type { Cluster } from "../control-plane.ts";
import { unique } from "../names.ts";
import { until } from "../wait.ts";
import { NODES } from "./layout.ts";
import { ACCOUNT, type NodeApp, workloadOf } from "./manifests.ts";
import { followTerms } from "./terms.ts";

/** A namespace on real nodes. */
export class NodeSandbox extends AppSandbox<NodeApp> {
  protected override readonly otherWriters = /^(kubelet|kube-scheduler|kubectl)\//;
  readonly #stopFollowing = followTerms(this.cluster, this.namespace, (container) => this.judgeOf(container));

  static override async create(cluster: Cluster, namespace = unique("test")): Promise<NodeSandbox> {
    const sandbox = new NodeSandbox(cluster, namespace);
    await sandbox.api.create({ kind: "Namespace", metadata: { name: namespace } });
    await sandbox.grant(
      ACCOUNT,
      { verbs: ["get", "create", "update", "patch"], resources: ["leases", "events"] },
      // For the one controller that an elector runs.
      { verbs: ["list", "watch"], resources: ["nodes"], clusterWide: true },
    );
    return sandbox;
  }

  protected override manifestOf(app: NodeApp): Json {
    return workloadOf(app);
  }

  /** Creates an app, and returns once all its Pods are Ready and one leads. */
  async deploy(app: NodeApp): Promise<void> {
    await this.apply(app);
    await this.rolledOut(app);
    await this.judge.term(1);
  }

  /** Waits until the app has its Pods, all Ready, and no others. */
  async rolledOut({ name = "op", version, replicas = 2 }: NodeApp): Promise<void> {
    const isCurrent = ({ metadata, status }: Json) =>
      metadata.labels.version === version && status.containerStatuses?.every(({ ready }) => ready);
    await until(
      `the rollout of ${version}`,
      async () => {
        const pods = (await this.api.list("Pod", this.namespace)).filter(
          ({ metadata }) => metadata.labels?.app === name,
        );
        return pods.length === replicas && pods.every(isCurrent);
      },
      120_000,
    );
  }

  /** Cordons every other Node. */
  async scheduleOnlyOn(...names: string[]): Promise<void> {
    for (const { name } of NODES) {
      await this.api.patch({ kind: "Node", metadata: { name } }, { spec: { unschedulable: !names.includes(name) } });
    }
    // The scheduler goes by the taint as well, which a controller sets and removes.
    const isSettled = ({ metadata, spec }: Json) => names.includes(metadata.name) === !spec.taints?.length;
    await until("the cordons", async () => (await this.api.list("Node")).every(isSettled));
  }

  /** The Pod that leads now. */
  leaderPod(): Promise<Json> {
    return this.api.get({
      kind: "Pod",
      metadata: { namespace: this.namespace, name: this.judge.leaders[0].split("/")[1] },
    });
  }

  override async close(): Promise<void> {
    this.#stopFollowing();
    await this.api.delete({ kind: "Namespace", metadata: { name: this.namespace } }).catch(() => {});
    await super.close();
  }
}
