/** `migrate WORKLOAD`: finds the workloads, clears the way, and drives their gates. */

import { FORBIDDEN, unlessForbidden } from "../kube/cluster.ts";
import { gateCommand, gateNameOf, workloadsOf } from "../lock/gate.ts";
import { sameRef } from "../lock/object.ts";
import { isPodOf, type Workload } from "../lock/pod.ts";
import { Failure } from "../output/words/outcome.ts";
import { Driver, type Machine } from "../runtime/driver.ts";
import type { EnvWithReporter, UpgradeCommand } from "../runtime/env.ts";
import { missingRights } from "../runtime/rights.ts";
import type { UpgradeResult } from "../runtime/steps/results.ts";
import { GateKeeper, type Means } from "./keeper.ts";
import { imaginedGate } from "./no-gate.ts";
import { outline } from "./steps/outline.ts";
import { NEW_PASSAGE } from "./steps/passage.ts";
import { type GateRefusal, preflight, rightsToGate } from "./steps/preflight.ts";
import { beginUpgrade, type GatedUpgrade, stepUpgrade, type UpgradeEnd } from "./steps/upgrade.ts";
import type { GateOptions } from "./steps/view.ts";
import { Surveyor } from "./survey.ts";
import { findWorkloads, type Selection } from "./workloads.ts";

export async function upgrade(
  env: EnvWithReporter,
  selection: Selection,
  options: GateOptions,
  command?: UpgradeCommand,
): Promise<UpgradeResult> {
  const { namespace } = selection;
  const driver = new Driver(env, options.timeoutMs, options.timeoutMs, command);
  try {
    const workloads = await findWorkloads(env.cluster, selection, options);
    const replacement = options.toWorkload && { ...options.toWorkload, namespace };
    const surveyor = new Surveyor(env, namespace, [...workloads, ...(replacement ? [replacement] : [])]);
    const means = { env, driver, surveyor, options };
    if (workloads.length > 0 && !(await driver.observer.pods.followNamespace(namespace))) {
      throw new Failure(`you are not allowed to list pods in ${namespace}, so nothing was written`);
    }
    const prepared = await Promise.all(workloads.map((workload) => prepare(means, workload, replacement)));
    const keepers = prepared.filter((it) => it instanceof GateKeeper);
    await Promise.all(keepers.flatMap((keeper) => [keeper.list(), keeper.survey()]));
    await Promise.all(keepers.map((keeper) => keeper.refresh(0)));

    const neighbours = driver.observer.pods.podsIn([namespace]);
    const refusals = prepared.flatMap((it) => {
      if (!(it instanceof GateKeeper)) return it;
      return options.abort ? [] : preflight({ view: it.view, marked: it.marked, neighbours, command: command?.argv });
    });
    const { state, end } =
      refusals.length > 0
        ? { state: undefined, end: { how: "refused", refusals } as const }
        : await carryOut(means, keepers, command !== undefined);
    const reports = keepers.map(({ view: { workloads, stored, isImagined } }, index) => ({
      workload: workloads[0],
      passage: state?.passages[index] ?? NEW_PASSAGE,
      gate: isImagined ? undefined : stored?.gate,
    }));
    warnOfDeletions(means, keepers);
    return { end, workloads: reports, upgrade: driver.facts.upgrade };
  } finally {
    driver.close();
  }
}

/** A gate that stands is gone on with as it is, whatever the flags say. */
async function prepare(
  means: Means,
  workload: Workload,
  replacement: Workload | undefined,
): Promise<GateKeeper | GateRefusal> {
  const { options } = means;
  const { cluster } = means.env;
  const { gates } = cluster;
  const found = await unlessForbidden(cluster.quiet().gates.get(workload));
  if (found && found !== FORBIDDEN && "problem" in found)
    return { workload, why: "unreadable-gate", problem: found.problem };
  const standing = found === FORBIDDEN || found?.gate.stage === "lifted" ? undefined : found?.gate;
  const named: [Workload, ...Workload[]] = replacement ? [workload, replacement] : [workload];
  const workloads = standing ? workloadsOf(standing) : named;
  if (standing && replacement && !workloads.some((it) => sameRef(it, replacement))) {
    return { workload, why: "other-replacement", command: gateCommand(standing, "--abort") };
  }
  if (options.sameLocks && !standing) {
    return new GateKeeper(means, imaginedGate(), { workloads, ownsPolicy: false, isImagined: true });
  }

  const [enforcement, lacking] = await Promise.all([
    gates.enforcement(workload.namespace),
    missingRights(cluster, rightsToGate(workload, gateNameOf(workload))),
  ]);
  const unread = { verb: "get", kind: "serviceaccount", namespace: workload.namespace } as const;
  const missing = found === FORBIDDEN ? [unread, ...lacking] : lacking;
  if (enforcement === "too-old" && !options.abort) return { workload, why: "too-old" };
  if (missing.length > 0) return { workload, why: "rights", missing };
  return new GateKeeper(means, gates, { workloads, ownsPolicy: enforcement === "own", isImagined: false });
}

async function carryOut({ env, driver, options }: Means, keepers: GateKeeper[], hasCommand: boolean) {
  const { observer } = driver;
  const views = () => keepers.map((keeper) => keeper.currentView);
  observer.concerns = (pod) => keepers.some(({ view }) => view.workloads.some((workload) => isPodOf(workload, pod)));
  observer.gatedPods = () =>
    keepers.flatMap(({ view }) => view.stored?.gate.pods.map(({ name }) => ({ ...view.workloads[0], name })) ?? []);
  const plan = outline(views(), options, hasCommand);

  let isCleared = false;
  const machine: Machine<GatedUpgrade, UpgradeEnd | UpgradeResult["end"]> = {
    first: beginUpgrade(options, views()),
    step: (state, facts) => stepUpgrade(state, views(), facts),
    async refresh(maxAgeMs) {
      for (const keeper of keepers) await keeper.refresh(maxAgeMs);
    },
    async perform(effect) {
      if (effect.kind === "gate") await keepers[effect.index]?.perform(effect.act);
    },
    // Asks once, before the first change: later the terminal may be the upgrade command's.
    async review(effects) {
      if (isCleared) return "go";
      isCleared = true;
      for (const effect of options.dryRun === "server" ? effects : []) {
        const isSetting = effect.kind === "gate" && effect.act.do === "set" && !keepers[effect.index]?.view.isImagined;
        if (isSetting && effect.act.do === "set") await env.cluster.gates.store(effect.act.gate, undefined, true);
      }
      if (options.dryRun !== "none") return { end: { how: "dry-run", plan } };
      if (options.reserveOnly || !env.reporter.confirm || keepers.length === 0) return "go";
      return (await driver.confirm(plan)) ? "again" : { end: { how: "cancelled" } };
    },
  };
  return driver.drive(machine);
}

/** Whatever took its place was behind no gate. */
function warnOfDeletions({ env }: Means, keepers: GateKeeper[]): void {
  for (const { view, wasThere } of keepers) {
    const [workload, replacement] = view.workloads;
    if (!wasThere || view.details[0] || replacement) continue;
    env.reporter.report({ kind: "warning", warning: { about: "workload-deleted", workload } });
  }
}
