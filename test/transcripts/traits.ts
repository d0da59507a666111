const UNITS_MS = { s: 1000, m: 60_000, h: 3_600_000 };

export function parseSpanMs(text: string): number {
  const [, count, unit] = /^([\d.]+)([smh])$/.exec(text) ?? [];
  if (!unit) throw new Error(`"${text}" is no span of time`);
  return Math.round(Number(count) * UNITS_MS[unit]);
}

/** What follows the commas of a statement, as in `pod new1, unready, on node-2`. */
export class Traits {
  private readonly phrases: string[];
  private readonly used = new Set<string>();

  constructor(phrases: string[] = []) {
    this.phrases = phrases;
  }

  has(phrase: string): boolean {
    this.used.add(phrase);
    return this.phrases.includes(phrase);
  }

  /** The word that stands for the `*` of `pattern`. */
  word(pattern: string): string | undefined {
    const [start, end] = pattern.split("*");
    const phrase = this.phrases.find((candidate) => candidate.startsWith(start) && candidate.endsWith(end));
    if (phrase) this.used.add(phrase);
    return phrase?.slice(start.length, phrase.length - end.length);
  }

  spanMs(pattern: string): number | undefined {
    const word = this.word(pattern);
    return word === undefined ? undefined : parseSpanMs(word);
  }

  /** A misspelt trait would leave a case that tests something else than it says. */
  rejectUnused(): void {
    const unused = this.phrases.find((phrase) => !this.used.has(phrase));
    if (unused) throw new Error(`"${unused}" means nothing here`);
  }
}
