import type { Process } from "./process.ts";
import { until } from "./wait.ts";

/** One spell of leadership, on the monotonic clock. */
export interface Term {
  who: string;
  fromMs: number;
  toMs?: number;
}

export interface Verdict {
  twoLeadersSeconds: number;
  /** Counted from the first leader on. */
  noLeaderSeconds: number;
  /** In the order in which they began to lead. */
  leaders: string[];
}

/** What a process prints when it starts and stops leading. The end of the process always ends its term. */
export interface Signs {
  starts: RegExp;
  stops?: RegExp;
}

/** Says who led when. It listens to the electors alone: it reads neither the lock nor the plugin's output. */
export class Judge {
  readonly terms: Term[] = [];

  follow(who: string, process: Process, { starts, stops }: Signs): void {
    let term: Term | undefined;
    const end = () => {
      if (term) term.toMs = performance.now();
      term = undefined;
    };
    process.on("exit", end).on("line", (line) => {
      if (stops?.test(line)) end();
      else if (!term && starts.test(line)) {
        term = { who, fromMs: performance.now() };
        this.terms.push(term);
        // A process's last lines can reach us after its exit.
        if (!process.running) end();
      }
    });
  }

  /** Who leads now. */
  get leaders(): string[] {
    return this.terms.filter((term) => term.toMs === undefined).map((term) => term.who);
  }

  /** Waits for the nth term to begin, counting from 1, and says whose it is. */
  async term(nth: number, timeoutMs?: number): Promise<string> {
    return (await until(`leader number ${nth}`, () => this.terms[nth - 1], timeoutMs)).who;
  }

  verdict(): Verdict {
    return verdictOn(this.terms, performance.now());
  }
}

export function verdictOn(terms: Term[], nowMs: number): Verdict {
  const instants = [nowMs, ...terms.flatMap(({ fromMs, toMs = nowMs }) => [fromMs, toMs])].sort((a, b) => a - b);
  let twoLeadersMs = 0;
  let noLeaderMs = 0;
  for (const [index, atMs] of instants.entries()) {
    const spanMs = (instants[index + 1] ?? atMs) - atMs;
    const leading = terms.filter(({ fromMs, toMs = nowMs }) => fromMs <= atMs && atMs < toMs).length;
    if (leading === 0) noLeaderMs += spanMs;
    if (leading > 1) twoLeadersMs += spanMs;
  }
  return {
    twoLeadersSeconds: twoLeadersMs / 1000,
    noLeaderSeconds: noLeaderMs / 1000,
    leaders: terms.map((term) => term.who),
  };
}
