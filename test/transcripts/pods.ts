/** Pods, Nodes and workloads, as the controllers and the kubelet would write them. */

import type { Named } from "../../src/lock/object.ts";
import { HELM_RELEASE } from "./locks.ts";
import { parsePlace, realName, revisionOf, templateHash } from "./names.ts";
import type { WirePod } from "./store.ts";
import type { Traits } from "./traits.ts";
import type { World } from "./world.ts";

/** Longer ago than any renewal that a script tells of. */
const POD_AGE_MS = 2 * 3_600_000;
const SHUTDOWN_MS = 1000;
/** What a kubelet allows a process whose Pod has gone. */
const LEAST_GRACE_MS = 2000;
const COLLECTION_MS = 100;

export function putNode(world: World, name: string, isReady: boolean): void {
  const conditions = [{ type: "Ready", status: isReady ? "True" : "Unknown" }];
  world.store.put("node", { metadata: { name }, status: { conditions } });
}

export function putWorkload(world: World, kind: string, place: Named, isHelms = false, isRolledOut = false): void {
  const generation = isRolledOut ? world.store.find(kind, place).wire.metadata.generation : world.store.history.length;
  const template = { metadata: { labels: { generation } }, spec: { serviceAccountName: "op", containers: [] } };
  const spec = { selector: {}, template };
  world.store.put(kind, {
    metadata: { ...place, generation, annotations: isHelms ? HELM_RELEASE : {} },
    spec,
    status: { observedGeneration: generation, replicas: 1, updatedReplicas: Number(isRolledOut) },
  });
}

export class ScriptedPod {
  readonly place: Named;
  readonly uid: string;
  readonly hostname: string;
  isHidden = false;
  /** It stays terminating until the script ends it. */
  private readonly isSlow: boolean;
  private readonly world: World;
  private readonly wire: WirePod;

  /** A nickname is a Deployment's Pod, `db-0` is a StatefulSet's, and any other has no controller. */
  constructor(world: World, text: string, traits: Traits) {
    const { namespace, name: given } = parsePlace(text);
    const deployment = traits.word("of deployment/*") ?? "op";
    const name = realName(given, deployment);
    const [, set] = traits.has("with no controller") ? [] : (/^(.+)-\d+$/.exec(given) ?? []);
    const hash = templateHash(traits.word("revision *") ?? revisionOf(given) ?? "old");
    const nodeName = traits.word("on *") ?? "node-1";
    const hostNetwork = traits.has("hostNetwork") || undefined;
    const hostname = traits.word("hostname *") ?? (set ? name : undefined);
    const startedAt = world.stamp(traits.spanMs("started * ago") ?? (world.hasBegun ? 0 : POD_AGE_MS));
    const isPending = traits.has("pending");
    const state = isPending ? { waiting: { reason: "ContainerCreating" } } : { running: { startedAt } };
    const statuses = (...names: (string | false)[]) =>
      names.filter(Boolean).map((container) => ({ name: container, restartCount: 0, state, lastState: {} }));
    const containerStatuses = statuses("main", traits.has("with a proxy") && "proxy");
    const initContainerStatuses = statuses(traits.has("with a sidecar") && "sidecar");
    const ephemeralContainerStatuses = statuses(traits.has("with an ephemeral container") && "debug");
    const controlled = (kind: string, owner: string, labels: object) => ({
      generateName: `${owner}-`,
      labels,
      ownerReferences: [{ apiVersion: "apps/v1", kind, name: owner, uid: `uid-${owner}`, controller: true }],
    });

    this.world = world;
    this.place = { namespace, name };
    this.uid = `uid-${world.store.history.length}-${given}`;
    this.hostname = hostNetwork ? nodeName : (hostname ?? name);
    this.isSlow = traits.has("slow to stop");
    this.wire = {
      metadata: {
        ...this.place,
        uid: this.uid,
        creationTimestamp: startedAt,
        annotations: traits.has("static") ? { "kubernetes.io/config.mirror": "hash" } : undefined,
        ...(revisionOf(given) && controlled("ReplicaSet", `${deployment}-${hash}`, { "pod-template-hash": hash })),
        ...(set && controlled("StatefulSet", set, { "controller-revision-hash": `${set}-${hash}` })),
      },
      spec: {
        nodeName,
        hostname,
        hostNetwork,
        serviceAccountName: "op",
        restartPolicy: "Always",
        terminationGracePeriodSeconds: (traits.spanMs("grace *") ?? 30_000) / 1000,
        containers: containerStatuses.map(({ name }) => ({ name })),
        initContainers: initContainerStatuses.map(({ name }) => ({ name, restartPolicy: "Always" })),
        ephemeralContainers: ephemeralContainerStatuses.map(({ name }) => ({ name })),
      },
      status: {
        phase: isPending ? "Pending" : "Running",
        startTime: startedAt,
        conditions: [{ type: "Ready", status: traits.has("unready") || isPending ? "False" : "True" }],
        containerStatuses,
        initContainerStatuses,
        ephemeralContainerStatuses,
      },
    } as WirePod;

    const [kind, owner] = set ? ["statefulset", set] : ["deployment", revisionOf(given) && deployment];
    const workload = { namespace, name: owner };
    if (owner && !world.store.find(kind, workload)) putWorkload(world, kind, workload);
    if (!world.store.find("node", { namespace: "", name: nodeName })) putNode(world, nodeName, true);
    world.pods.set(text, this);
    this.publish();
  }

  becomeReady(): void {
    this.setReady(true);
    this.publish();
  }

  /** The Pod is terminating, and its processes work on. */
  delete(): void {
    const graceS = this.wire.spec.terminationGracePeriodSeconds;
    this.wire.metadata.deletionTimestamp ??= this.world.stamp(-graceS * 1000);
    this.wire.metadata.deletionGracePeriodSeconds = graceS;
    this.noteKilling("Stopping container main");
    this.publish();
  }

  /** What a rollout or an eviction does to it. */
  shutDown(): void {
    if (this.wire.spec.terminationGracePeriodSeconds === 0) {
      this.deleteByForce();
      return;
    }
    this.delete();
    if (this.isSlow) return;
    this.world.time.after(SHUTDOWN_MS, () => {
      this.end();
      this.go();
    });
  }

  deleteByForce(): void {
    this.delete();
    this.go();
    if (!this.isSlow) this.world.time.after(LEAST_GRACE_MS, () => this.stopProcesses());
  }

  /** The kubelet reports every container exited, and a final phase. */
  end(phase = "Failed", reason?: string): void {
    this.stopProcesses();
    for (const container of this.containers()) this.terminate(container, "Error");
    Object.assign(this.wire.status, { phase, reason });
    this.publish();
  }

  /** The object goes, whatever runs. The garbage collector then takes what it owned. */
  go(): void {
    const { store, time } = this.world;
    store.remove("pod", this.place);
    time.after(COLLECTION_MS, () => {
      const owned = store.all().filter(({ wire }) => wire.metadata.ownerReferences?.[0]?.uid === this.uid);
      for (const { kind, place } of owned) {
        this.world.tell(`the garbage collector deletes ${kind}/${place.name}`);
        store.remove(kind, place);
      }
    });
  }

  exit(name: string): void {
    this.stopProcesses(name);
    this.terminate(this.container(name), "Error");
    this.publish();
  }

  restart(name: string, isReady: boolean): void {
    const container = this.container(name);
    if (container.state.running) this.exit(name);
    container.lastState = container.state;
    container.state = { running: { startedAt: this.world.stamp() } };
    container.restartCount++;
    this.setReady(isReady);
    this.publish();
  }

  /** The kubelet has lost sight of a container, which may well run on. */
  loseContainer(): void {
    this.terminate(this.container("main"), "ContainerStatusUnknown");
    this.publish();
  }

  /** The Pod's node has gone, so nothing updates its containers. */
  failByPodGc(): void {
    this.wire.status.phase = "Failed";
    this.wire.status.conditions.push({ type: "DisruptionTarget", status: "True", reason: "DeletionByPodGC" });
    this.publish();
  }

  noteKilling(message: string): void {
    this.world.events.push({
      ...this.place,
      node: this.wire.spec.nodeName,
      message,
      timeMs: Date.parse(this.world.stamp()),
    });
  }

  private stopProcesses(container?: string): void {
    for (const elector of this.world.electors) {
      if (elector.pod === this && elector.container === (container ?? elector.container)) elector.exit();
    }
  }

  private terminate(container, reason: string): void {
    const { running, terminated } = container.state;
    const times = reason === "Error" && { startedAt: running?.startedAt, finishedAt: this.world.stamp() };
    container.state = { terminated: terminated ?? { exitCode: 137, reason, ...times } };
    this.setReady(false);
  }

  private setReady(isReady: boolean): void {
    this.wire.status.conditions[0].status = isReady ? "True" : "False";
  }

  private containers() {
    const { containerStatuses, initContainerStatuses, ephemeralContainerStatuses } = this.wire.status;
    return [...containerStatuses, ...initContainerStatuses, ...ephemeralContainerStatuses];
  }

  private container(name: string) {
    return this.containers().find((container) => container.name === name);
  }

  private publish(): void {
    this.world.store.put("pod", JSON.parse(JSON.stringify(this.wire)));
  }
}

/** Changes its spec, and not its Pod template. Its controller has nothing to do about that. */
export function editWorkload(world: World, kind: string, place: Named, change: object): void {
  const { metadata, spec, status } = world.store.find(kind, place).wire;
  const generation = world.store.history.length;
  const observed = { ...status, observedGeneration: generation };
  world.store.put(kind, { metadata: { ...metadata, generation }, spec: { ...spec, ...change }, status: observed });
}
