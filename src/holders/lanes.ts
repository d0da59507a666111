/** How many requests one command has under way at a time. */
const LANES = 8;

/** Like `Promise.all` over `act`, a few at a time. */
export async function inLanes<Item, Result>(items: Item[], act: (item: Item) => Promise<Result>): Promise<Result[]> {
  const results: Result[] = [];
  const queue = items.entries();
  const lane = async () => {
    for (const [index, item] of queue) results[index] = await act(item);
  };
  await Promise.all(Array.from({ length: Math.min(LANES, items.length) }, lane));
  return results;
}

/** Like `Promise.all`, but fails only once every one has ended, so that none is left to overlap with what comes next. */
export async function allEnded<Result>(tasks: (Result | Promise<Result>)[]): Promise<Result[]> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}
