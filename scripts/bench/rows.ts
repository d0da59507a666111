/** What is compared with what, and the goal of each. */

import { Api } from "../../test/bed/api.ts";
import { type Cluster, type ControlPlane, startControlPlane } from "../../test/bed/control-plane.ts";
import { identityOf, Locks } from "../../test/bed/locks.ts";
import { Workloads } from "../../test/bed/workloads.ts";
import { fill, fillWithDead, LARGE, type Size, SMALL } from "./fill.ts";
import { type Figures, inTurn, type Trial } from "./measure.ts";

const DELAY_MS = 100;
const WATCH_SECONDS = 20;

/** Control planes, each started and filled when a row first needs it. */
export class Clusters {
  readonly #planes = new Map<Size | number | undefined, ControlPlane>();

  /** Without a size, an empty one. A number is that of dead holders. */
  async of(size?: Size | number): Promise<Cluster> {
    const known = this.#planes.get(size);
    if (known) return known.cluster;
    const plane = await startControlPlane({ apiServerFlags: ["--audit-log-path="] });
    this.#planes.set(size, plane);
    if (size) await (typeof size === "number" ? fillWithDead(plane.cluster, size) : fill(plane.cluster, size));
    return plane.cluster;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#planes.values()].map((plane) => plane.stop()));
  }
}

export interface Row {
  work: string;
  beside: string;
  /** The ratio is that of the time, unless `isOfCpu`. */
  goal: { ratio: number; peakMb?: number; isOfCpu?: boolean };
  /** Ours, and then what it is compared with. */
  measure(clusters: Clusters, runs: number): Promise<Figures[]>;
}

function listing(cluster: Cluster, command: string, locks: number): Trial {
  // One in twenty has stopped, and three in twenty are traced through their Node.
  const isRight = (stdout: string) =>
    stdout.match(/ Held /g)?.length === locks * 0.95 && stdout.match(/\? /g)?.length === locks * 0.15;
  return { cluster, command, isRight };
}

function getting(cluster: Cluster, resources: string): Trial {
  return { cluster, command: `kubectl get ${resources} -A`, isRight: (stdout) => stdout.includes("app-0-leader") };
}

const ALL = "leases,configmaps,endpoints,pods";

const small = (delayMs: number): Row => ({
  work: `\`kubectl-leader ls -A\`, small${delayMs ? `, +${delayMs} ms` : ""}`,
  beside: "`get leases`",
  goal: { ratio: delayMs ? 1.25 : 1 },
  async measure(clusters, runs) {
    const cluster = await clusters.of(SMALL);
    return inTurn([listing(cluster, "kubectl-leader ls -A", SMALL.locks), getting(cluster, "leases")], runs, delayMs);
  },
});

const large = (delayMs: number): Row => ({
  work: `\`kubectl leader ls -A\`, large${delayMs ? `, +${delayMs} ms` : ""}`,
  beside: "`get` of four kinds",
  goal: { ratio: delayMs ? 1 : 0.5 },
  async measure(clusters, runs) {
    const cluster = await clusters.of(LARGE);
    return inTurn([listing(cluster, "kubectl leader ls -A", LARGE.locks), getting(cluster, ALL)], runs, delayMs);
  },
});

const check: Row = {
  work: "`kubectl leader check -A`, large",
  beside: "`ls -A`",
  goal: { ratio: 2 },
  async measure(clusters, runs) {
    const cluster = await clusters.of(LARGE);
    const isRight = (stdout: string) => stdout.includes(`${LARGE.locks} locks`);
    return inTurn(
      [{ cluster, command: "kubectl leader check -A", isRight }, listing(cluster, "kubectl leader ls -A", LARGE.locks)],
      runs,
    );
  },
};

const release: Row = {
  work: "`kubectl leader release`, large",
  beside: "itself, empty",
  goal: { ratio: 1.5 },
  async measure(clusters, runs) {
    const apis: Api[] = [];
    const stuck = { kind: "Lease", metadata: { namespace: "default", name: "stuck" } };
    const releasing = async (cluster: Cluster): Promise<Trial> => {
      const api = new Api(cluster);
      apis.push(api);
      const workloads = new Workloads(api, "default");
      const prepare = async () => {
        const pod = await workloads.pod({ owner: await workloads.replicaSet() });
        if (await api.get(stuck)) await api.delete(stuck);
        await new Locks(api, "default").lease("stuck", { holder: identityOf(pod), durationSeconds: 3600 });
        await workloads.endPod(pod, { reason: "Evicted" });
      };
      const isRight = (stdout: string) => stdout.includes("termination");
      return { cluster, command: "kubectl leader release stuck --wait=false -o json", prepare, isRight };
    };
    const trials = [await releasing(await clusters.of(LARGE)), await releasing(await clusters.of())];
    const figures = await inTurn(trials, runs);
    for (const api of apis) await api.delete(stuck).finally(() => api.close());
    return figures;
  },
};

const tenfold: Row = {
  work: "`kubectl leader ls -A`, ten times large",
  beside: "itself, large",
  goal: { ratio: 11, peakMb: 250 },
  async measure(clusters, runs) {
    const cluster = await clusters.of(LARGE);
    const before = await inTurn([listing(cluster, "kubectl leader ls -A", LARGE.locks)], runs);
    for (let copies = 1; copies < 10; copies++) await fill(cluster, LARGE);
    return [...(await inTurn([listing(cluster, "kubectl leader ls -A", 10 * LARGE.locks)], runs)), ...before];
  },
};

/** `count` finds the number of locks in the output. */
const growth = (args: string, count: (stdout: string) => number, isWatch?: boolean): Row => ({
  work: `\`${args}\`, 5,000 dead holders`,
  beside: "itself, 500",
  goal: { ratio: 11, peakMb: 250, isOfCpu: true },
  async measure(clusters, runs) {
    const trial = async (dead: number): Promise<Trial> => ({
      cluster: await clusters.of(dead),
      command: `${isWatch ? `/usr/bin/timeout --preserve-status ${WATCH_SECONDS} ` : ""}kubectl-leader ${args}`,
      isRight: (stdout) => count(stdout) === dead,
      endsBySignal: isWatch,
    });
    return inTurn([await trial(5000), await trial(500)], isWatch ? 1 : runs);
  },
});

const abandoned = (stdout: string) => stdout.match(/ Abandoned /g)?.length ?? 0;
const total = (stdout: string) => Number(/(\d+) locks/.exec(stdout)?.[1]);

/** In the order in which they run: the last grows the large cluster. */
export const ROWS: Record<string, Row> = {
  small: small(0),
  "small-far": small(DELAY_MS),
  large: large(0),
  "large-far": large(DELAY_MS),
  check,
  release,
  "growth-ls": growth("ls -A", abandoned),
  "growth-check": growth("check -A", total),
  "growth-prune": growth("prune -A --dry-run", total),
  "growth-watch": growth("ls -A -w", abandoned, true),
  tenfold,
};
