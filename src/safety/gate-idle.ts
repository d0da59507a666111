/** Whether a gate holds nobody back. Only such a gate may lapse, or be removed before its rollout has ended. */

import { type Named, sameName } from "../lock/object.ts";
import { type GateLedger, type GatePod, leaseMsAt } from "./gate-ledger.ts";
import { couldCompete, couldHaveLed, isProved } from "./gate-pods.ts";
import { mentionedBy, samplesOf } from "./gate-share.ts";

export function isIdle(pods: readonly GatePod[], ledger: GateLedger, isCommandRunning: boolean): boolean {
  const { gate, view } = ledger;
  // No upgrade has relied on a gate that was never seen in force.
  if (gate.stage === "setting") return true;

  const updated = view.details.flatMap((details) => (details ? [details.updated] : []));
  const isHeldBack = (pod: GatePod) =>
    couldCompete(pod, ledger.facts) || (couldHaveLed(pod, gate) && !isProved(pod, ledger));
  const others = pods.filter((pod) => pod.revision !== gate.revision && isHeldBack(pod));
  if (others.length === 0) return gate.stage === "open" && !isCommandRunning && updated.every((it) => it === "all");
  return (
    updated.every((it) => it === "all" || it === "some") &&
    others.every(({ revision }) => keepsTheLocks(revision, pods, ledger))
  );
}

export function keepsTheLocks(revision: string, pods: readonly GatePod[], ledger: GateLedger): boolean {
  return samplesOf(revision, pods).some((pod) => asksForThem(pod, pods, ledger));
}

/** It has had the time to ask for all its locks, and asks for exactly the Leases that are in use. */
function asksForThem({ tracked, runningSinceMs }: GatePod, pods: readonly GatePod[], ledger: GateLedger): boolean {
  const { gate, view, locks } = ledger;
  const { atMs = Number.NEGATIVE_INFINITY, main: log } = view.logs.get(tracked.uid) ?? {};
  if (!log || log.waitsForLife || runningSinceMs === undefined || atMs < runningSinceMs + leaseMsAt(ledger))
    return false;

  const inUse = locks.filter(({ revision }) => revision === gate.revision);
  const isInUse = (named: Named) => inUse.some((lock) => sameName(lock, named));
  return (
    inUse.length > 0 &&
    inUse.every((lock) => lock.style === "lease" && log.mentions.some((mention) => sameName(mention, lock))) &&
    [...log.mentions, ...mentionedBy(pods, ledger)].every((it) => isInUse(it) && (it.kind ?? "lease") === "lease") &&
    (log.keptFrom ?? []).every(({ kind, name }) => kind === "lease" && inUse.some((lock) => lock.name === name))
  );
}
