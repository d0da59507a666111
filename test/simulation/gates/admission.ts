/** The stored gate, and three API servers that each enforce it late. This shares no code with the product's policy. */

import type { StoredGate } from "../../../src/lock/gate.ts";
import { gateAnnotations } from "../../../src/lock/gate-policy.ts";
import type { LockObject, ObjectRef } from "../../../src/lock/object.ts";
import { recordOf } from "../records.ts";
import type { Replica } from "../replica.ts";
import type { World } from "../world.ts";

/** What the product assumes: the last server follows the first within this time. */
const SPREAD_MS = 1000;
const TOKEN_CACHE_MS = 10_000;
const TOKEN_LEEWAY_MS = 60_000;
const PLURALS = { lease: "leases", configmap: "configmaps", endpoints: "endpoints" };

interface ApiServer {
  annotations: Record<string, string>;
  dueMs: number;
}

export class Admission {
  stored: StoredGate | undefined;
  private readonly servers: ApiServer[] = [0, 1, 2].map(() => ({ annotations: {}, dueMs: 0 }));
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  store(stored: StoredGate | undefined): void {
    const { random, time } = this.world;
    this.stored = stored;
    const annotations = stored ? gateAnnotations(stored.gate) : {};
    const firstMs = time.nowMs + random.pick(5, random.between(5, 1000));
    for (const server of this.servers) {
      const lagMs = random.pick(0, random.between(0, SPREAD_MS), SPREAD_MS - 1);
      server.dueMs = Math.max(server.dueMs, firstMs + lagMs);
      time.after(server.dueMs - time.nowMs, () => Object.assign(server, { annotations }));
    }
  }

  isInForce(step: string): boolean {
    return this.reached()("step").includes(step);
  }

  /** Whether the server that it reaches turns down a Pod's write of `holder` over `before`. */
  denies(replica: Replica, ref: ObjectRef, holder: string, before: LockObject | undefined): boolean {
    const { hasToken, workload } = this.world.scenario;
    if (hasToken && this.isTokenDead(replica)) return true;
    const words = this.reached();
    if (holder === "" || !words("prefixes").includes(`${workload}/op-`)) return false;
    const isListed = (key: string) => words(key).includes(hasToken ? replica.uid : holder.split("_")[0]);
    if (isListed("may-take")) return false;
    const isRenewal = before !== undefined && recordOf(before)?.holderIdentity === holder;
    if (isRenewal && isListed("may-renew")) return false;
    const isShared = words("shared-lock").includes(`${PLURALS[ref.kind]}/${ref.namespace}/${ref.name}`);
    return !isShared || !(words("may-share").includes("*") || (isRenewal && isListed("may-share")));
  }

  private reached(): (key: string) => string[] {
    const { annotations } = this.world.random.pick(...this.servers);
    return (key) => annotations[`kubectl-leader/gate-${key}`]?.split(" ") ?? [];
  }

  private isTokenDead({ removedAtMs = Infinity, deletedAtMs = Infinity, gracePeriodS }: Replica): boolean {
    const invalidMs = Math.min(removedAtMs, deletedAtMs + 1000 * gracePeriodS + TOKEN_LEEWAY_MS);
    return this.world.time.nowMs >= invalidMs + TOKEN_CACHE_MS;
  }
}
