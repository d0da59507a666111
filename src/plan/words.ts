export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** The entries of a list whose conditions held. */
export function present(entries: (string | false | undefined)[]): string[] {
  return entries.filter((entry): entry is string => !!entry);
}

/** "a, b or c". */
export function either(choices: string[]): string {
  return [choices.slice(0, -1).join(", "), ...choices.slice(-1)].filter(Boolean).join(" or ");
}
