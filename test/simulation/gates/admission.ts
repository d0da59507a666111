/** The stored gates, and three API servers that each enforce them late. This shares no code with the product's policy. */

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
  return (key) => annotations[`kubectl-leader/gate-${key}`]?.split(" ").filter(Boolean) ?? [];
}

interface Attempt {
  /** The kind of its workload, and the start of its Pods' names. */
  prefix: string;
  /** Its name, and its UID if it has a token. */
  pod: { name: string; uid?: string };
  ref: ObjectRef;
  isRenewal: boolean;
  serverMs: number;
}

function hasLapsed(annotations: Annotations, serverMs: number): boolean {
  return Date.parse(wordsIn(annotations)("deadline")[0]) <= serverMs;
}

export function gateDenies(annotations: Annotations, { prefix, pod, ref, isRenewal, serverMs }: Attempt): boolean {
  const words = wordsIn(annotations);
  const isListed = (key: string) =>
    words(key).some((word) => word === (pod.uid ?? pod.name) || word === pod.name.slice(0, -5));
  if (!words("prefixes").includes(prefix) || hasLapsed(annotations, serverMs)) return false;
  if (ref.kind === "lease" && words("mutexes").includes(`${ref.namespace}/${ref.name}`)) return false;
  if (isListed("shut")) return true;
  if (isListed("may-take") || (isRenewal && isListed("may-renew"))) return false;
  if (!words("shared-lock").includes(`${PLURALS[ref.kind]}/${ref.namespace}/${ref.name}`)) return true;
  return !(words("may-share").includes("*") || isListed("may-take-shared") || (isRenewal && isListed("may-share")));
}

/** One workload's gate. */
export class Enforced {
  stored: StoredGate | undefined;
  /** The ids of the gates that a server has let lapse. */
  readonly lapsed = new Set<string>();
  readonly servers: ApiServer[] = [0, 1, 2].map(() => ({ annotations: {}, dueMs: 0, assumed: {}, assumedDueMs: 0 }));
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  store(stored: StoredGate | undefined): void {
    const { random, time, flaws, leaks } = this.world;
    const [before, after] = [this.stored?.gate, stored?.gate];
    if (after?.stage === "lifted" || after?.revision !== before?.revision) leaks.noteOpening();
    this.stored = stored;
    if (before && after && before.step === after.step) return;
    const annotations = after ? gateAnnotations(after) : {};
    const firstMs = time.nowMs + random.pick(5, random.between(5, 1000));
    for (const server of this.servers) {
      const lagMs = random.pick(0, random.between(0, SPREAD_MS), SPREAD_MS - 1);
      server.assumedDueMs = Math.max(server.assumedDueMs, firstMs + lagMs);
      time.after(server.assumedDueMs - time.nowMs, () => {
        if (hasLapsed(server.assumed, this.world.server.dateMs))
          this.lapsed.add(wordsIn(server.assumed)("step")[0].split("/")[0]);
        server.assumed = annotations;
      });
      const delayMs = server === this.servers[0] ? 0 : flaws.drawDelayMs();
      server.dueMs = Math.max(server.dueMs, server.assumedDueMs + delayMs);
      if (delayMs > 0) this.world.troubleUntil(server.dueMs);
      time.after(server.dueMs - time.nowMs, () => Object.assign(server, { annotations }));
    }
  }

  /** What a probe is told. */
  stepInForce(id: string): number | undefined {
    const { random, flaws, server } = this.world;
    const { annotations } = random.pick(...this.servers);
    const [gateId, step] = wordsIn(annotations)("step")[0]?.split("/") ?? [];
    return flaws.isGone || gateId !== id || hasLapsed(annotations, server.dateMs) ? undefined : Number(step);
  }
}

export class Admission {
  private readonly gates = new Map<string, Enforced>();
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  of({ name }: { name: string }): Enforced {
    if (!this.gates.has(name)) this.gates.set(name, new Enforced(this.world));
    return this.gates.get(name) as Enforced;
  }

  get all(): StoredGate[] {
    return [...this.gates.values()].flatMap(({ stored }) => stored ?? []);
  }

  get stored(): StoredGate | undefined {
    return this.all[0];
  }

  get hasDeadlineAhead(): boolean {
    return this.all.some(({ gate }) => Date.parse(gate.deadline ?? "") > this.world.server.dateMs);
  }

  /** What the server that it reaches makes of a Pod's write of `holder` over `before`. */
  answer(replica: Replica, ref: ObjectRef, holder: string, before: LockObject | undefined): Answer {
    const { scenario, random, flaws, harm } = this.world;
    if (scenario.hasToken && this.isTokenDead(replica)) return "denied";
    const { servers, stored } = this.of(replica.workload.ref);
    const { annotations, assumed } = random.pick(...servers);
    const write = { replica, ref, holder, before };
    if (!this.denies(annotations, write))
      return assumed !== annotations && this.denies(assumed, write) ? "leaked" : "allowed";
    if (flaws.overlooks(replica)) return "leaked";
    harm.noteDenial(replica, ref, stored?.gate);
    return "denied";
  }

  private denies(annotations: Annotations, { replica, ref, holder, before }: Write): boolean {
    const { scenario, server } = this.world;
    const pod = scenario.hasToken ? replica : { name: holder.split("_")[0] };
    const isRenewal = before !== undefined && recordOf(before)?.holderIdentity === holder;
    const prefix = `${scenario.workload}/${replica.workload.ref.name}-`;
    return holder !== "" && gateDenies(annotations, { prefix, pod, ref, isRenewal, serverMs: server.dateMs });
  }

  private isTokenDead({ removedAtMs = Infinity, deletedAtMs = Infinity, gracePeriodS }: Replica): boolean {
    const invalidMs = Math.min(removedAtMs, deletedAtMs + 1000 * gracePeriodS + TOKEN_LEEWAY_MS);
    return this.world.time.nowMs >= invalidMs + TOKEN_CACHE_MS;
  }
}
