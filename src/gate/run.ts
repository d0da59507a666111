/** `migrate WORKLOAD`: finds the workloads, clears the way, and drives their gates. */

import { allEnded } from "../holders/lanes.ts";
import { FORBIDDEN, ifAble, unlessForbidden } from "../kube/cluster.ts";
import { type Gate, gateCommand, gateNameOf, revisionOf, stands, workloadsOf } from "../lock/gate.ts";
import { nameOf, sameRef } from "../lock/object.ts";
import { isMeantToRun, type Workload } from "../lock/pod.ts";
import { describeRights } from "../lock/rights.ts";
import { removalAdvice } from "../output/words/commands.ts";
import { Failure, remark } from "../output/words/outcome.ts";
import { Driver, type Machine } from "../runtime/driver.ts";
import type { EnvWithProgress, UpgradeCommand } from "../runtime/env.ts";
import { missingRights } from "../runtime/rights.ts";
import type { EarlyEnd, Halted } from "../runtime/steps/ends.ts";
import type { Upgrade } from "../runtime/steps/facts.ts";
import { type Refused, refusal } from "../runtime/steps/refusals.ts";
import { followPods } from "../safety/gate-pods.ts";
import { type Dependencies, GateKeeper, observeGates } from "./keeper.ts";
import { gateInMemory } from "./no-gate.ts";
import { reliedOn, removeOrphans } from "./orphans.ts";
import { removalOf } from "./steps/attend.ts";
import { beginGateRun, type GateRun, type GateRunEnd, type IndexedAct, stepGates } from "./steps/gates.ts";
import type { GateOptions } from "./steps/options.ts";
import { describePlan } from "./steps/plan.ts";
import { type GateRefusal, noGate, OWN_POLICY_ADVICE, preflight, rightsToGate } from "./steps/preflight.ts";
import { endOf, type GateEnd, type GateState, UNCLAIMED } from "./steps/state.ts";
import { Surveyor } from "./survey.ts";
import { findWorkloads, ungatedWarning } from "./workloads.ts";

export async function runGates(
  env: EnvWithProgress,
  options: GateOptions,
  command?: UpgradeCommand,
): Promise<GateResult> {
  const { namespace } = options;
  const driver = new Driver(env, options.timeoutMs, options.timeoutMs, command);
  try {
    const workloads = await findWorkloads(env.cluster, options);
    const replacement = options.toWorkload && { ...options.toWorkload, namespace };
    const surveyor = new Surveyor(env, namespace, [...workloads, ...(replacement ? [replacement] : [])]);
    const dependencies = { env, driver, surveyor, options };
    if (workloads.length > 0 && !(await driver.observer.pods.followNamespace(namespace))) {
      throw new Failure(`you are not allowed to list pods in ${namespace}, so nothing was written`);
    }
    const prepared = await Promise.all(workloads.map((workload) => prepare(dependencies, workload, replacement)));
    const keepers = prepared.filter((it) => it instanceof GateKeeper);
    await Promise.all(keepers.flatMap((keeper) => [keeper.list(), keeper.survey()]));
    await Promise.all(keepers.map((keeper) => keeper.refresh(0)));

    const neighbours = driver.observer.pods.podsIn([namespace]);
    const refusals = prepared.flatMap((it) => {
      if (!(it instanceof GateKeeper)) return it;
      const subject = {
        view: it.view,
        marked: it.marked,
        neighbours,
        command: command?.argv,
        options,
        serverNowMs: env.cluster.serverNowMs(),
      };
      return options.abort ? [] : preflight(subject);
    });
    if (refusals.length === 0 && !options.abort) {
      const gated = keepers.flatMap(({ view }) => (view.hasNoGate ? [] : (view.details[0] ?? [])));
      const warning = await ungatedWarning(env.cluster, gated, surveyor.neighbours, options);
      if (warning) env.progress.warn(warning);
    }

    const { state, end } =
      refusals.length > 0
        ? { state: undefined, end: { how: "refused", refusals } as const }
        : await carryOut(dependencies, keepers, command !== undefined);
    const reports = keepers.map(({ view: { workloads, stored, hasNoGate, wasUnenforced } }, index) => ({
      workload: workloads[0],
      state: state?.gates[index] ?? UNCLAIMED,
      end: endOf(state?.gates[index] ?? UNCLAIMED),
      gate: hasNoGate ? undefined : stored?.gate,
      wasUnenforced,
    }));
    warnOfDeletions(dependencies, keepers);
    return { end, workloads: reports, upgrade: driver.facts.upgrade };
  } finally {
    driver.close();
  }
}

/** A gate that stands is gone on with as it is, whatever the flags say. */
async function prepare(
  dependencies: Dependencies,
  workload: Workload,
  replacement: Workload | undefined,
): Promise<GateKeeper | GateRefusal> {
  const { options } = dependencies;
  const { cluster } = dependencies.env;
  const { gates } = cluster;
  const found = await unlessForbidden(cluster.quiet().gates.get(workload));
  const name = nameOf(workload);
  if (found && found !== FORBIDDEN && "problem" in found) {
    return refusal("unreadable-gate", `the gate on ${name} ${found.problem}`, removalAdvice(found));
  }
  const standing = found && found !== FORBIDDEN && stands(found.gate, cluster.serverNowMs()) ? found.gate : undefined;
  const named: [Workload, ...Workload[]] = replacement ? [workload, replacement] : [workload];
  const workloads = standing ? workloadsOf(standing) : named;
  if (standing && replacement && !workloads.some((it) => sameRef(it, replacement))) {
    const remove = { purpose: "to remove it first", command: gateCommand(standing, "--abort") };
    return refusal("other-replacement", `the gate on ${name} is not for that --to-workload`, remove);
  }
  if (options.sameLocks && !standing) {
    return new GateKeeper(dependencies, gateInMemory(), { workloads, ownsPolicy: false, hasNoGate: true });
  }

  const [enforcement, lacking] = await Promise.all([
    gates.enforcement(workload.namespace),
    missingRights(cluster, rightsToGate(workload, gateNameOf(workload))),
  ]);
  const unread = { verb: "get", kind: "serviceaccount", namespace: workload.namespace } as const;
  const missing = found === FORBIDDEN ? [unread, ...lacking] : lacking;
  if (enforcement === "too-old" && !options.abort) return noGate(workload, "gates need Kubernetes 1.30 or later");
  if (found !== FORBIDDEN && found?.gate.ownsPolicy && enforcement === "unknown") {
    return refusal(
      "no-rights",
      `the gate on ${name} has its own admission policy, which you are not allowed to update`,
      OWN_POLICY_ADVICE,
    );
  }
  if (missing.length > 0) {
    return noGate(workload, `you are not allowed to ${describeRights(missing)}`, {
      purpose: "for a role with those rights",
      command: ["leader", "manifests", "rbac", "gate", name, "-n", workload.namespace],
    });
  }
  return new GateKeeper(dependencies, gates, { workloads, ownsPolicy: enforcement === "own", hasNoGate: false });
}

async function carryOut({ env, driver, options }: Dependencies, keepers: GateKeeper[], hasCommand: boolean) {
  const views = () => keepers.map((keeper) => keeper.currentView);
  observeGates(driver, keepers);
  const steps = describePlan(views(), options, hasCommand);

  let isCleared = false;
  let isTidy = keepers.length === 0;
  const tidy = async () => {
    for (const { workloads, pods, stored, hasNoGate } of views()) {
      const revisions = new Set(pods.filter(isMeantToRun).map(revisionOf));
      const isRelied = options.abort && !options.assumeStopped && !stored && revisions.size > 1;
      if (!hasNoGate) await removeOrphans(env, workloads, isRelied ? reliedOn(workloads[0], options) : undefined);
    }
    isTidy = true;
  };
  const machine: Machine<GateRun, GateRunEnd | GateResult["end"], IndexedAct> = {
    first: beginGateRun(options, views()),
    step: (state, facts) => stepGates(state, views(), facts),
    async refresh(maxAgeMs) {
      for (const keeper of keepers) await keeper.refresh(maxAgeMs);
    },
    perform: async ({ index, act }) => keepers[index]?.perform(act),
    // Asks once, before the first change: later the terminal may be the upgrade command's.
    async review(effects) {
      if (isCleared && !isTidy) await tidy();
      if (isCleared) return "go";
      isCleared = true;
      const rehearse = async () => {
        for (const { index, act } of effects.flatMap((effect) => (effect.kind === "own" ? effect.act : []))) {
          if (act.do === "set" && !keepers[index]?.view.hasNoGate)
            await env.cluster.gates.store(act.gate, undefined, true);
        }
        return undefined;
      };
      const mustAsk = !options.reserveOnly && keepers.length > 0;
      return driver.consent({ steps, dryRun: options.dryRun, mustAsk, rehearse });
    },
  };
  const { state, end } = await driver.drive(machine);
  if (end.how === "finished" && !isTidy && options.dryRun === "none") await tidy();
  if (end.how === "halted") {
    await allEnded(
      keepers.map((keeper, index) => ifAble(removeIfIdle(keeper, state.gates[index] ?? UNCLAIMED, driver, options))),
    );
  }
  return { state, end };
}

/** What a run that is cut short can still do. */
async function removeIfIdle(keeper: GateKeeper, state: GateState, driver: Driver, options: GateOptions): Promise<void> {
  await keeper.refresh(0);
  await keeper.list();
  const gate = keeper.view.stored?.gate;
  if (gate?.run !== options.runId) return;
  if (gate.stage !== "lifted") {
    const ledger = { gate, view: keeper.currentView, facts: driver.facts, options, locks: gate.locks };
    const permit = removalOf({ ...state, pods: followPods(state.pods, ledger) }, ledger);
    if (!permit) return;
    await keeper.perform({ do: "let-in", permit });
    await keeper.refresh(0);
  }
  if (keeper.view.stored?.gate.stage !== "lifted") return;
  await keeper.perform({ do: "remove" });
  await keeper.refresh(0);
}

/** Whatever took its place was behind no gate. */
function warnOfDeletions({ env }: Dependencies, keepers: GateKeeper[]): void {
  for (const { view, wasThere } of keepers) {
    const [workload, replacement] = view.workloads;
    if (!wasThere || view.details[0] || replacement) continue;
    const harm = "A workload that replaces it is gated only with --to-workload";
    env.progress.warn(remark(`${nameOf(workload)} has been deleted. ${harm}`));
  }
}

export interface GateResult {
  end: GateRunEnd | EarlyEnd | Halted | Refused<GateOptions>;
  /** `gate` is the one that stands, as far as we know. */
  workloads: {
    workload: Workload;
    state: GateState;
    end: GateEnd | undefined;
    gate: Gate | undefined;
    wasUnenforced?: boolean;
  }[];
  upgrade: Upgrade;
}
