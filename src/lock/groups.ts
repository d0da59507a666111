/** Items with no key are left out, and one with several keys is in each of their groups. */
export function groupBy<Item>(items: Iterable<Item>, keysOf: (item: Item) => string | string[] | undefined) {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const keys = keysOf(item) ?? [];
    for (const key of typeof keys === "string" ? [keys] : keys) {
      const group = groups.get(key);
      if (group) group.push(item);
      else groups.set(key, [item]);
    }
  }
  return groups;
}

/** The first item of each key. */
export function uniqueBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Item[] {
  const first = new Map<string, Item>();
  for (const item of items) {
    const key = keyOf(item);
    if (!first.has(key)) first.set(key, item);
  }
  return [...first.values()];
}
