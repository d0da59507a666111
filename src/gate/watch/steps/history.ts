/** Each change of a watched workload's leader: who led, who leads, why, and the gap. This lets nobody in. */

import { revisionOf } from "../../../lock/gate.ts";
import { type Holder, podOf, workloadOf } from "../../../lock/holder.ts";
import { holderOf, type Lock } from "../../../lock/lock.ts";
import { nameOf, sameRef } from "../../../lock/object.ts";
import { isMeantToRun, workloadKey } from "../../../lock/pod.ts";
import { successionWords } from "../../../output/words/names.ts";
import type { Succession } from "../../../output/words/outcome.ts";
import type { GateFacts } from "../../steps/view.ts";

/** The last leader under one lock. */
interface Reign {
  lock: Lock;
  holder: Holder;
  ledUntilMs: number;
  proof?: Succession["proof"];
  isVacant?: boolean;
}

export type Reigns = ReadonlyMap<string, Reign>;

const CAUSES = {
  upgrade: "another revision took over",
  "pod-ended": "the leader's Pod was deleted or evicted",
  "container-exited": "the leader's container exited",
  "let-go": "the leader let go",
  expired: "the leader's lease ran out",
};

export interface Failover extends Succession {
  target: Lock;
  cause: keyof typeof CAUSES;
}

export function noteReigns(before: Reigns, now: GateFacts): { reigns: Reigns; failovers: Failover[] } {
  const { locks, view, facts } = now;
  const reigns = new Map(before);
  const failovers: Failover[] = [];
  for (const gated of locks) {
    const history = facts.history(gated);
    const { lock, ledUntilMs, leaders, opening } = history;
    const [key, identity] = [workloadKey(lock), holderOf(lock)];
    const last = reigns.get(key);
    if (last && !last.isVacant && (identity === "" || identity === last.holder.identity)) {
      const proof = [...leaders, ...(opening?.deposed ?? [])].find((it) => it.identity === last.holder.identity)?.proof
        ?.kind;
      reigns.set(key, { ...last, ledUntilMs, proof, isVacant: identity === "" });
      continue;
    }
    const holder = facts.pods.holder(lock, identity);
    const workload = workloadOf(holder);
    if (!identity || !(workload ? view.workloads.some((it) => sameRef(it, workload)) : gated.traced)) continue;

    // A lock that is new takes the place of one whose leader has gone.
    const { acquireMs = facts.serverNowMs } = lock.parts[0].record;
    const takenAtMs = facts.nowMs - (last ? 0 : Math.max(0, facts.serverNowMs - acquireMs));
    const previous = last ?? [...before.values()].find((it) => reigns.has(workloadKey(it.lock)) && hasLeft(it, now));
    if (previous) reigns.delete(workloadKey(previous.lock));
    reigns.set(key, { lock, holder, ledUntilMs });
    if (!previous) continue;
    failovers.push({
      source: previous.lock,
      target: lock,
      previous: previous.holder,
      successor: holder,
      proof: previous.proof,
      leaderlessMs: Math.max(0, takenAtMs - previous.ledUntilMs),
      cause: causeOf(previous, holder, now),
    });
  }
  return { reigns, failovers };
}

function hasLeft({ holder }: Reign, { facts }: GateFacts): boolean {
  const pod = podOf(holder);
  const current = pod && facts.pods.history(pod)?.current;
  return !current || current.uid !== pod.uid || !isMeantToRun(current);
}

function causeOf(reign: Reign, successor: Holder, now: GateFacts): Failover["cause"] {
  const [from, to] = [podOf(reign.holder), podOf(successor)];
  if (from && to && revisionOf(from) !== revisionOf(to)) return "upgrade";
  if (reign.holder.pod.kind !== "unseen" && hasLeft(reign, now)) return "pod-ended";
  return reign.proof === "termination" ? "container-exited" : reign.isVacant ? "let-go" : "expired";
}

export function failoverWords(failover: Failover): string {
  const { source, target, cause } = failover;
  const renamed = sameRef(source, target) ? "" : `, which replaces ${nameOf(source)}`;
  return `${CAUSES[cause]}: under ${nameOf(target)}${renamed}, ${successionWords(failover)}`;
}
