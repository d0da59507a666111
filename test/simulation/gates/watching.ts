/** Upgrades and failovers that nobody attends: a watcher runs all the time, and is started again whenever it dies. */

import type { GateOptions } from "../../../src/gate/steps/options.ts";
import { Slots } from "../../../src/gate/watch/slots.ts";
import { WorkloadWatcher } from "../../../src/gate/watch/watcher.ts";
import { WORKLOAD_KINDS } from "../../../src/kube/cluster.ts";
import { stands } from "../../../src/lock/gate.ts";
import { MAX_DURATION_MS } from "../../../src/runtime/steps/options.ts";
import { mayRead } from "../access.ts";
import type { Process } from "../process.ts";
import { expectLeaders } from "../recovery.ts";
import { hasForLifeLock, type Version } from "../scenario.ts";
import { underFaults } from "../story.ts";
import { Violation } from "../timeline.ts";
import { User } from "../user.ts";
import type { World } from "../world.ts";
import { GatedCluster } from "./cluster.ts";
import type { GateJudge } from "./judge.ts";
import { startOld } from "./story.ts";

const POLL_MS = 300;

class WatchedCluster extends GatedCluster {
  /** The world keeps no history of its workloads, so this looks for changes. */
  override async watch(kind, query, watch) {
    if (!WORKLOAD_KINDS.includes(kind)) return super.watch(kind, query, watch);
    const stateOf = () => JSON.stringify(this.world.workloads.map(({ generation, status }) => [generation, status]));
    for (let known = ""; kind === this.world.scenario.workload; await this.process.sleep(POLL_MS)) {
      if (this.process.isCut || known === stateOf()) continue;
      known = stateOf();
      for (const { ref } of this.world.workloads) watch.onEvent({ deleted: false, item: ref });
    }
    return new Promise<string>(() => {});
  }
}

class WatcherPod extends User {
  async keepRunning(): Promise<never> {
    for (;;) {
      await this.run("watcher", "", (env, id) => this.watch(env, id));
      await this.world.time.sleep(this.world.random.between(500, 5000));
    }
  }

  protected override clusterOf(process: Process) {
    return new WatchedCluster(this.world, process);
  }

  private async watch(env, id: string) {
    const { world } = this;
    const { lapseMs } = world.scenario;
    const { namespace } = world.workload.ref;
    const watcher = { id, pod: { namespace, name: "watcher" }, everySeconds: Math.min(lapseMs / 5000, 60) };
    const warn = ({ message }) => {
      if (/^we start afresh: (\w*Error|this run|a gate cannot)/.test(message)) world.time.fail(new Violation(message));
      world.time.log?.(id, `warning: ${message}`);
    };
    const journal = {
      about: () => ({ ...env.progress, warn }),
      failover: (_, it) => world.count(`history: ${it.cause}`),
    };
    let runs = 0;
    const optionsFor = (workload): GateOptions => ({
      ...this.settings(`${id}.${runs++}`),
      ...{ reserveOnly: false, abort: false, assumeStopped: false, ignoreNotFound: false, sameLocks: false },
      ...{ evict: false, namespace, workloads: [workload], timeoutMs: MAX_DURATION_MS, lapseMs, watcher },
    });
    const staff = { env, journal, watcher, optionsFor, isChosen: true, gated: new Set<string>(), starts: new Slots(8) };
    const named = world.workloads.map(({ ref }) => ref);
    const watching = new WorkloadWatcher(staff, { namespace, named, selector: undefined });
    await watching.start();
    await watching.finish();
    return { status: "unfinished" as const, remarks: [], successions: [] };
  }
}

export class WatchStory {
  constructor(private readonly world: World) {}

  private get gates() {
    return this.world.workloads.map(({ ref }) => this.world.admission?.of(ref).stored?.gate);
  }

  async tell(): Promise<void> {
    const { world } = this;
    const { time, random } = world;
    const { goal, old, next, leaseMs } = world.scenario;
    await startOld(world);
    new WatcherPod(world).keepRunning().catch((error) => time.fail(error));
    // Long enough for it to have come to rest, in most seeds.
    await time.sleep(random.between(12_000, 12_000 + 6 * leaseMs));
    const ids = this.gates.map((gate) => gate?.stage === "open" && gate.id);
    if (ids.includes(false)) return world.count("watched: no gate");

    const isGated = () =>
      this.gates.every((gate, index) => gate?.id === ids[index] && stands(gate, world.server.dateMs));
    const judge = world.judge as GateJudge;
    // What follows a lapse, or the loss of the policy, is as without the plugin.
    const excuse = () => {
      judge.isByHand ||= world.workload.orders.length > 1 && !isGated();
      if (!judge.isByHand) time.after(POLL_MS, excuse);
    };
    excuse();
    await underFaults(world, async () => {
      for (const version of goal === "roll back" ? [next, old] : [next]) {
        await time.sleep(random.between(0, random.pick(1, 4, 8) * leaseMs));
        if (isGated()) world.rollTo(version);
      }
      await time.sleep(random.between(leaseMs, 8 * leaseMs));
    });
    if (judge.isByHand || !isGated() || world.flaws.hasVanished)
      return world.count("watched: the gate lapsed or vanished");
    if (!this.needsNobody(world.workload.wanted)) return world.count("watched: it needs a person");

    await time.sleep(90_000 + 8 * leaseMs);
    await expectLeaders(world, world.workload.wanted);
    const isTidy = (gate) => gate?.stage === "open" && gate.pods.length === world.scenario.replicas && gate.deadline;
    await time.until(() => this.gates.every(isTidy), 120_000 + 8 * leaseMs);
    if (!this.gates.every(isTidy)) throw new Violation("dead end: the gate does not come to rest");
    world.count("watched: at rest again");
  }

  /** The limits of a watcher: it never evicts or takes anyone's word, and hands over only on a log's evidence, for a Pod that has not restarted. */
  private needsNobody(wanted: Version): boolean {
    const { scenario, hasLostMachine } = this.world;
    const { old, next, hostNetwork, showsLogs, hasToken, deception } = scenario;
    const isUntraceable =
      hostNetwork ||
      !mayRead(scenario, scenario.lockNamespace) ||
      deception === "unknown container state" ||
      [...old.roles, ...next.roles].some(({ identity }) => identity === "opaque");
    const hasRestarted = this.world.replicas.some(
      ({ version, isLeaving, containers }) =>
        version === wanted && !isLeaving && containers.some((it) => it.starts > 1),
    );
    return (
      wanted.roles.every(({ competes }) => competes) &&
      ![old, next].some(hasForLifeLock) &&
      !(hasLostMachine && !hasToken) &&
      !(wanted.readyOnlyAsLeader && (isUntraceable || !showsLogs || hasRestarted))
    );
  }
}
