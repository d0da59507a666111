/** Tells the judge who leads in real containers: from their logs and from /proc, and never from a Pod's status. */

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Cluster } from "../control-plane.ts";
import type { Judge, Term } from "../judge.ts";
import { folderOf, NODES } from "./layout.ts";

const POLL_MS = 25;
/** A term's start comes from the log's own time, so logs need not be read as often. */
const POLLS_PER_LOG = 8;
const ACQUIRED = /^(\S+) .*successfully acquired lease/im;

/** Pods, and processes, go at any time. */
function attempt<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch {
    return otherwise;
  }
}

const namesIn = (folder: string) => attempt(() => readdirSync(folder), []);
const textOf = (file: string) => attempt(() => readFileSync(file, "utf8"), "");

/** The machine's ids of the processes whose `environ` or `cmdline` has all these entries. */
export function processesWith(file: "environ" | "cmdline", ...entries: string[]): number[] {
  const has = (pid: string) => {
    const found = textOf(`/proc/${pid}/${file}`).split("\0");
    return entries.every((entry) => found.includes(entry));
  };
  return namesIn("/proc")
    .filter((pid) => /^\d+$/.test(pid) && has(pid))
    .map(Number);
}

export const isElector = (pid: number) =>
  /^(kube-controller|kube-scheduler|client-go)/.test(textOf(`/proc/${pid}/comm`));

/** Returns the function that ends it. The judge knows a leader as `VERSION/POD`. */
export function followTerms(cluster: Cluster, namespace: string, judgeOf: (container: string) => Judge): () => void {
  const known = new Set<string>();
  const running = new Map<Term, number | undefined>();

  function readLog(file: string, pod: string, uid: string, container: string): void {
    const log = known.has(file) ? "" : textOf(file);
    const [, time] = ACQUIRED.exec(log) ?? [];
    if (!time) return;
    known.add(file);
    const term = {
      who: `${/ version (\S+)$/m.exec(log)?.[1]}/${pod}`,
      fromMs: Date.parse(time) - performance.timeOrigin,
    };
    judgeOf(container).terms.push(term);
    running.set(term, processesWith("environ", `POD_UID=${uid}`, `CONTAINER=${container}`).find(isElector));
  }

  function readLogs(): void {
    for (const logs of NODES.map(({ name }) => join(folderOf(cluster, name), "logs"))) {
      for (const folder of namesIn(logs).filter((name) => name.startsWith(`${namespace}_`))) {
        const [, pod, uid] = folder.split("_");
        for (const container of namesIn(join(logs, folder))) {
          const runs = join(logs, folder, container);
          for (const run of namesIn(runs)) readLog(join(runs, run), pod, uid, container);
        }
      }
    }
  }

  let polls = 0;
  const timer = setInterval(() => {
    if (polls++ % POLLS_PER_LOG === 0) readLogs();
    for (const [term, pid] of running) {
      if (/\) [^ZX] /.test(textOf(`/proc/${pid}/stat`))) continue;
      term.toMs = performance.now();
      running.delete(term);
    }
  }, POLL_MS);
  return () => clearInterval(timer);
}
