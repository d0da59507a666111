/** The lines of one transcript. */

import { withNicknames } from "./names.ts";

/** Less than the tenth of a second that a transcript shows. */
const INSTANT_MS = 50;

interface Entry {
  atMs: number;
  /** A run's id, or "" for the cluster and its electors. */
  who: string;
  lines: string[];
  waitsFor?: string;
}

export function seconds(ms: number): string {
  return (ms / 1000).toFixed(1);
}

export class Log {
  private readonly time: { nowMs: number };
  private readonly entries: Entry[] = [];

  constructor(time: { nowMs: number }) {
    this.time = time;
  }

  add(who: string, ...lines: string[]): void {
    this.entries.push({ atMs: this.time.nowMs, who, lines });
  }

  addWait(who: string, reason: string, endsAtMs: number): void {
    const lines = [`waits for ${reason} (until ${seconds(endsAtMs)})`];
    this.entries.push({ atMs: this.time.nowMs, who, lines, waitsFor: reason });
  }

  /** A wait shows once, and only if it takes time: how often a run asks its planner is not behaviour. */
  text(): string {
    const lastWaits = new Map<string, string | undefined>();
    const shown = this.entries.filter((entry, index) => {
      if (entry.waitsFor && (lastWaits.get(entry.who) === entry.waitsFor || this.endsAtOnce(index))) return false;
      lastWaits.set(entry.who, entry.waitsFor);
      return true;
    });
    const lines = shown.flatMap(({ atMs, who, lines: [first, ...rest] }) => [
      `${seconds(atMs).padStart(5)} ${who.padEnd(4)} ${first}`,
      ...rest.map((line) => `${" ".repeat(13)}${line}`),
    ]);
    return withNicknames(lines.join("\n"));
  }

  private endsAtOnce(index: number): boolean {
    const { atMs, who } = this.entries[index];
    for (let later = index + 1; this.entries[later]?.atMs < atMs + INSTANT_MS; later++) {
      if (this.entries[later].who === who) return true;
    }
    return false;
  }
}
