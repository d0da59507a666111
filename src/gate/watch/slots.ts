/** Lets only so many go ahead at once. The others wait in their order. */
export class Slots {
  private free: number;
  private readonly queue: (() => void)[] = [];

  constructor(count: number) {
    this.free = count;
  }

  /** Resolves to the function that gives the slot back. Only its first call counts. */
  async take(): Promise<() => void> {
    if (this.free-- <= 0) await new Promise<void>((resolve) => this.queue.push(resolve));
    let isTaken = true;
    return () => {
      if (!isTaken) return;
      isTaken = false;
      this.free++;
      this.queue.shift()?.();
    };
  }
}
