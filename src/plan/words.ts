export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** The entries of a list whose conditions held. */
export function present(entries: (string | false | undefined)[]): string[] {
  return entries.filter((entry): entry is string => !!entry);
}
