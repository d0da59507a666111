/** What `migrate --watch` costs: at rest, and then with a rollout each minute. A script plays kubelets and electors. */

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { writeKubeconfig } from "../../test/bed/access.ts";
import type { Json } from "../../test/bed/api.ts";
import { startControlPlane } from "../../test/bed/control-plane.ts";
import { identityOf, microTime } from "../../test/bed/locks.ts";
import { logServer } from "../../test/bed/log-server.ts";
import { Process } from "../../test/bed/process.ts";
import { startProxy } from "../../test/bed/proxy.ts";
import { Sandbox } from "../../test/bed/sandbox.ts";
import { until } from "../../test/bed/wait.ts";
import { accountFor, gatesIn, installGatePolicy } from "../../test/bed/watcher.ts";
import { fill } from "./fill.ts";
import { residentMb } from "./memory.ts";

const OTHERS = { namespaces: 1, nodes: 50, heartbeats: 0, locks: 0, pods: 5000, configMaps: 100, endpoints: 100 };
const MINUTE_MS = 60_000;
/** Every gate is written four times in this span, and probed twice. */
const IDLE_MINUTES = 4;
const RENEW_MS = 2000;
const FIFTHS = 5;
/** Of /proc, on every Linux that we know. */
const TICKS_PER_SECOND = 100;

/** A Deployment of two Pods, of which the first leads. */
class Operator {
  pods: Json[] = [];
  lock = "";
  renewals = 0;
  private deployment: Json;
  private lease: Json;
  private version = 0;

  constructor(
    private readonly bed: Sandbox,
    private readonly name: string,
    private readonly node: Json,
  ) {}

  /** Every second one renames its lock. The new leader takes over when the watcher lets it. */
  async rollOut(isRenamed: boolean): Promise<void> {
    const { api, workloads, locks } = this.bed;
    const [oldPods, oldLease] = [this.pods, this.lease];
    const template = { metadata: { annotations: { version: `${++this.version}` } } };
    this.deployment = await api.patch(this.deployment ?? (await workloads.deployment(this.name)), {
      spec: { replicas: 2, template },
    });
    if (isRenamed) this.lock = `${this.name}-v${this.version}`;
    // A gate knows a Pod by its name, and a real hash has only some digits.
    const hash = `${1e9 + this.version}`.replace(/\d/g, (digit) => "456789bcdf"[Number(digit)] ?? "");
    const owner = await workloads.replicaSet(this.deployment, this.version, hash);
    this.pods = await Promise.all([1, 2].map(() => workloads.pod({ owner, node: this.node })));
    const report = (replicas: number) =>
      api.setStatus(this.deployment, {
        observedGeneration: this.deployment.metadata.generation,
        replicas,
        updatedReplicas: 2,
      });
    await report(2 + oldPods.length);
    for (const pod of oldPods.toReversed()) {
      await sleep(RENEW_MS);
      if (pod === oldPods[0]) this.lease = undefined;
      await api.delete(await workloads.endPod(pod, { phase: "Succeeded" }));
    }
    await report(2);
    const holder = identityOf(this.pods[0]);
    const take = async () => {
      if (isRenamed) return locks.lease(this.lock, { holder, renewedSecondsAgo: 0, durationSeconds: 15 });
      const now = microTime(new Date());
      const spec = { holderIdentity: holder, leaseDurationSeconds: 15, acquireTime: now, renewTime: now };
      return !(await api.get(oldLease)).spec.holderIdentity && api.patch(oldLease, { spec });
    };
    this.lease = await until(`a new leader of ${this.name}`, () => take().catch(() => undefined));
  }

  async renew(): Promise<void> {
    if (this.lease) await this.bed.api.patch(this.lease, { spec: { renewTime: microTime(new Date()) } });
    this.renewals++;
  }
}

export async function benchWatcher(executable: string, count: number, minutes: number) {
  const plane = await startControlPlane({ apiServerFlags: ["--audit-log-path="] });
  const { cluster } = plane;
  const [namespace = ""] = await fill(cluster, OTHERS);
  const bed = new Sandbox(cluster, namespace);
  const locks = new Map<string, () => string>();
  const kubelet = await logServer(bed, (pod) => {
    return `attempting to acquire leader lease ${namespace}/${locks.get(pod.split("-")[0] ?? "")?.()}...\n`;
  });
  let requests = 0;
  const proxy = await startProxy(cluster, ({ relay }) => {
    requests++;
    return relay();
  });
  const ending = new AbortController();
  try {
    const node = await kubelet.node();
    const operators = Array.from({ length: count }, (_, index) => new Operator(bed, `op${index}`, node));
    for (const [index, operator] of operators.entries()) {
      locks.set(`op${index}`, () => operator.lock);
      await operator.rollOut(true);
      void (async () => {
        while (!ending.signal.aborted) await Promise.all([operator.renew().catch(() => {}), sleep(RENEW_MS)]);
      })();
    }
    await installGatePolicy(bed);
    // A hundred gates, each asked about fifty renewals a second, would take all of this machine. The watcher's cost is the same.
    await checkRenewals(bed, false);
    const { token } = await accountFor(bed, "watch");
    const env = { KUBECONFIG: writeKubeconfig(proxy.cluster, { token, namespace }) };
    const watcher = bed.adopt(new Process([executable, "migrate", "--watch"], { env }));
    const areShared = async () => (await sleep(5000, await gatesIn(bed))).filter((it) => it.shared).length === count;
    await until("every gate", areShared, 10 * MINUTE_MS).catch((error) => Promise.reject(`${error}${watcher.stderr}`));
    await sleep(MINUTE_MS);

    const usage = () => ({ requests, cpuS: cpuSeconds(watcher), atS: performance.now() / 1000 });
    const since = (from: ReturnType<typeof usage>, to = usage()) => ({
      requestsPerSecond: (to.requests - from.requests) / (to.atS - from.atS),
      cpuPercent: (100 * (to.cpuS - from.cpuS)) / (to.atS - from.atS),
    });
    const atRest = usage();
    await sleep(IDLE_MINUTES * MINUTE_MS);
    const idle = since(atRest);
    console.error(`${count} workloads at rest: ${JSON.stringify(idle)}, ${residentMb(watcher)} MB`);

    const [atWork, mb] = [usage(), [] as number[]];
    for (let minute = 0; minute < minutes; minute++) {
      const fifth = Math.floor((minute * FIFTHS) / minutes);
      const rollout = operators[minute % count]?.rollOut(minute % 2 === 1);
      for (let second = 0; second < 60; second++)
        mb[fifth] = Math.max(mb[fifth] ?? 0, await sleep(1000, residentMb(watcher)));
      await rollout;
      console.error(`${count} workloads, minute ${minute + 1}: ${mb.join(", ")} MB`);
    }
    const turns = watcher.stdout.match(/another revision took over/g)?.length ?? 0;
    if (turns !== minutes)
      throw new Error(`it saw ${turns} of ${minutes} rollouts\n${watcher.stdout}${watcher.stderr}`);
    const busy = since(atWork);
    await watcher.kill();
    const unchecked = await serverMsPerWrite(bed, operators);
    await checkRenewals(bed, true);
    const msPerGate = ((await serverMsPerWrite(bed, operators)) - unchecked) / count;
    return { idle, busy, mb, msPerGate };
  } finally {
    ending.abort();
    await bed.close();
    proxy.close();
    kubelet.close();
    await plane.stop();
  }
}

async function checkRenewals(bed: Sandbox, isChecked: boolean): Promise<void> {
  const updates = { apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: ["UPDATE"] };
  const spec = { matchResources: isChecked ? null : { excludeResourceRules: [updates] } };
  const binding = `validatingadmissionpolicybinding/kubectl-leader-gates.${bed.namespace}`;
  const { code, stderr } = await bed.kubectl(["patch", binding, "--type=merge", "-p", JSON.stringify({ spec })]);
  if (code !== 0) throw new Error(stderr);
  await sleep(2000);
}

/** The API server's processor time for each renewal. */
async function serverMsPerWrite(bed: Sandbox, operators: Operator[]): Promise<number> {
  const read = async () => {
    const { stdout } = await bed.kubectl("get --raw /metrics");
    const renewals = operators.reduce((sum, it) => sum + it.renewals, 0);
    return { renewals, ms: 1000 * Number(/^process_cpu_seconds_total (\S+)/m.exec(stdout)?.[1]) };
  };
  const from = await read();
  await sleep(MINUTE_MS / 2);
  const to = await read();
  return (to.ms - from.ms) / (to.renewals - from.renewals);
}

function cpuSeconds({ pid }: Process): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11, 13) ?? [];
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}
