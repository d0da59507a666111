export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** The entries of a list whose conditions held. */
export function present(entries: (string | false | undefined)[]): string[] {
  return entries.filter((entry): entry is string => !!entry);
}

/** "a, b or c". */
export function either(choices: string[]): string {
  return listed(choices, "or");
}

/** "a, b and c". */
export function listed(items: string[], last = "and"): string {
  return [items.slice(0, -1).join(", "), ...items.slice(-1)].filter(Boolean).join(` ${last} `);
}
