import { FORBIDDEN, unlessForbidden } from "../kube/cluster.ts";

/** Notes each lookup that our rights do not allow, or that failed. */
export class Unseen extends Set<string> {
  /** Those that no right would have shown us. */
  readonly unavailable = new Set<string>();

  async unless<T>(what: string, lookup: Promise<T>): Promise<T | undefined> {
    const result = await unlessForbidden(lookup);
    if (result === FORBIDDEN) this.add(what);
    return result === FORBIDDEN ? undefined : result;
  }

  note({ unseen }: { unseen: Iterable<string> }): void {
    for (const what of unseen) this.add(what);
  }

  get forbidden(): string[] {
    return [...this].filter((what) => !this.unavailable.has(what));
  }
}
