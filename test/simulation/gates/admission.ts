/** The stored gate, and three API servers that each enforce it late. This shares no code with the product's policy. */

import type { StoredGate } from "../../../src/lock/gate.ts";
import { gateAnnotations } from "../../../src/lock/gate-policy.ts";
import type { LockObject, ObjectRef } from "../../../src/lock/object.ts";
import type { Answer } from "../flaws.ts";
import { recordOf } from "../records.ts";
import { type Replica, TOKEN_CACHE_MS } from "../replica.ts";
import type { World } from "../world.ts";

/** What the product assumes: the last server follows the first within this time. */
const SPREAD_MS = 1000;
const TOKEN_LEEWAY_MS = 60_000;
const PLURALS = { lease: "leases", configmap: "configmaps", endpoints: "endpoints" };

type Annotations = Record<string, string>;

interface ApiServer {
  annotations: Annotations;
  dueMs: number;
  /** What it would enforce if it were no slower than assumed. */
  assumed: Annotations;
  assumedDueMs: number;
}

interface Write {
  replica: Replica;
  ref: ObjectRef;
  holder: string;
  before: LockObject | undefined;
}

function wordsIn(annotations: Annotations): (key: string) => string[] {
  return (key) => annotations[`kubectl-leader/gate-${key}`]?.split(" ") ?? [];
}

/** `who` is a Pod of the `workload` named op: its UID, or its name if it has no token. */
export function gateDenies(annotations: Annotations, { workload, who, ref, isRenewal }): boolean {
  const words = wordsIn(annotations);
  const isListed = (key: string) => words(key).includes(who);
  if (!words("prefixes").includes(`${workload}/op-`)) return false;
  if (isListed("may-take") || (isRenewal && isListed("may-renew"))) return false;
  const isShared = words("shared-lock").includes(`${PLURALS[ref.kind]}/${ref.namespace}/${ref.name}`);
  return !isShared || !(words("may-share").includes("*") || (isRenewal && isListed("may-share")));
}

export class Admission {
  stored: StoredGate | undefined;
  private readonly servers: ApiServer[] = [0, 1, 2].map(() => ({
    annotations: {},
    dueMs: 0,
    assumed: {},
    assumedDueMs: 0,
  }));
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  store(stored: StoredGate | undefined): void {
    const { random, time, flaws, leaks } = this.world;
    if (stored?.gate.stage === "lifted" || stored?.gate.revision !== this.stored?.gate.revision) leaks.noteOpening();
    this.stored = stored;
    const annotations = stored ? gateAnnotations(stored.gate) : {};
    const firstMs = time.nowMs + random.pick(5, random.between(5, 1000));
    for (const server of this.servers) {
      const lagMs = random.pick(0, random.between(0, SPREAD_MS), SPREAD_MS - 1);
      server.assumedDueMs = Math.max(server.assumedDueMs, firstMs + lagMs);
      time.after(server.assumedDueMs - time.nowMs, () => Object.assign(server, { assumed: annotations }));
      const delayMs = server === this.servers[0] ? 0 : flaws.drawDelayMs();
      server.dueMs = Math.max(server.dueMs, server.assumedDueMs + delayMs);
      if (delayMs > 0) this.world.troubleUntil(server.dueMs);
      time.after(server.dueMs - time.nowMs, () => Object.assign(server, { annotations }));
    }
  }

  isInForce(step: string): boolean {
    const { random, flaws } = this.world;
    return !flaws.isGone && wordsIn(random.pick(...this.servers).annotations)("step").includes(step);
  }

  /** What the server that it reaches makes of a Pod's write of `holder` over `before`. */
  answer(replica: Replica, ref: ObjectRef, holder: string, before: LockObject | undefined): Answer {
    const { scenario, random, flaws } = this.world;
    if (scenario.hasToken && this.isTokenDead(replica)) return "denied";
    const { annotations, assumed } = random.pick(...this.servers);
    const write = { replica, ref, holder, before };
    if (this.denies(annotations, write)) return flaws.overlooks(replica) ? "leaked" : "denied";
    return assumed !== annotations && this.denies(assumed, write) ? "leaked" : "allowed";
  }

  private denies(annotations: Annotations, { replica, ref, holder, before }: Write): boolean {
    const { hasToken, workload } = this.world.scenario;
    const who = hasToken ? replica.uid : holder.split("_")[0];
    const isRenewal = before !== undefined && recordOf(before)?.holderIdentity === holder;
    return holder !== "" && gateDenies(annotations, { workload, who, ref, isRenewal });
  }

  private isTokenDead({ removedAtMs = Infinity, deletedAtMs = Infinity, gracePeriodS }: Replica): boolean {
    const invalidMs = Math.min(removedAtMs, deletedAtMs + 1000 * gracePeriodS + TOKEN_LEEWAY_MS);
    return this.world.time.nowMs >= invalidMs + TOKEN_CACHE_MS;
  }
}
