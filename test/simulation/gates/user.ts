/** Runs `migrate WORKLOAD`. */

import { gateOutcome } from "../../../src/gate/ending.ts";
import { runGates } from "../../../src/gate/run.ts";
import type { Process } from "../process.ts";
import { hasForLifeLock, type Version } from "../scenario.ts";
import { type Result, User } from "../user.ts";
import { GatedCluster } from "./cluster.ts";
import type { GateJudge } from "./judge.ts";

interface Switches {
  /** The wrapped command rolls to this version. */
  to?: Version;
  reserveOnly?: boolean;
  abort?: boolean;
  assumeStopped?: boolean;
  evict?: boolean;
}

export class GateUser extends User {
  /** The last run that set a gate with `--reserve-only`. */
  reservedBy = "";

  upgrade({ to, ...given }: Switches): Promise<Result> {
    const { workload, scenario } = this.world;
    const words = [...Object.keys(given), ...(to ? ["--", to.revision] : [])].join(" ");
    return this.run("upgrade", words, async (env, runId) => {
      const asked = {
        ...this.settings(runId),
        ...{ reserveOnly: false, abort: false, assumeStopped: false, ignoreNotFound: false, sameLocks: false },
        ...given,
        evict: given.evict || hasForLifeLock(scenario.old),
        namespace: workload.ref.namespace,
        workloads: this.world.workloads.map(({ ref }) => ref),
        lapseMs: scenario.lapseMs,
      };
      // A stalled rollout takes 30 s to be recognized.
      if (scenario.next.readyOnlyAsLeader) asked.timeoutMs += 45_000;
      if (given.abort) (this.world.judge as GateJudge).aborts.add(runId);
      if (given.reserveOnly) this.reservedBy = runId;
      const command = to && { start: () => this.command(runId, to), stop() {} };
      const result = await runGates(env, asked, command);
      const { end } = result;
      if (end.how === "halted" && "thrown" in end.halt) throw end.halt.thrown;
      for (const { end: own } of result.workloads) this.world.count(`gate result: ${own?.how ?? end.how}`);
      return gateOutcome(result, asked);
    });
  }

  /** A command may outlive its run. But nobody changes the workload once another run has taken that run's gate. */
  rollTo(runId: string, version: Version): void {
    const { admission, workloads } = this.world;
    const gates = workloads.map(({ ref }) => admission?.of(ref).stored?.gate);
    if (gates.every((gate) => gate?.run === runId && gate.stage !== "lifted")) this.world.rollTo(version);
  }

  protected override clusterOf(process: Process) {
    return new GatedCluster(this.world, process);
  }

  private async command(runId: string, to: Version): Promise<string | undefined> {
    const { world } = this;
    const { time, random, scenario, workload } = world;
    const from = workload.wanted;
    await time.sleep(random.between(10, 1000));
    const fails = world.strikes(0.05, "upgrade", "failed upgrade command");
    if (world.strikes(0.1, "workload", "slow controller")) {
      const pauseUntilMs = world.faultEndMs();
      workload.orders.push({ atMs: time.nowMs, pauseUntilMs });
      workload.pauseUntil(pauseUntilMs);
    }
    if (!fails || random.chance(0.5)) this.rollTo(runId, to);
    if (fails) return "exited with 1";
    if (!world.strikes(0.2, "upgrade", "rollback inside the upgrade command")) return undefined;
    const retries = random.chance(0.5);
    for (const version of retries ? [from, to] : [from]) {
      await time.sleep(random.between(500, 3 * scenario.leaseMs));
      if (world.isHostile) this.rollTo(runId, version);
    }
    return retries ? undefined : "exited with 1";
  }
}
