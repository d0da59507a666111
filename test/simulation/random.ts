/** Mulberry32. Every choice in a simulation comes from here, so a seed replays exactly. */
export class Random {
  private readonly seed: number;
  private state: number;

  constructor(seed: number) {
    this.seed = seed;
    this.state = Math.imul(seed, 0x9e3779b1);
  }

  /** Within `act`, the choices depend on the seed and `name` alone, so two plays of a seed make the same ones. */
  aside<Result>(name: string, act: () => Result): Result {
    const { state } = this;
    this.state = Math.imul(this.seed, 0x9e3779b1);
    for (const letter of name) this.state = Math.floor(this.next() * 2 ** 32) ^ letter.charCodeAt(0);
    const result = act();
    this.state = state;
    return result;
  }

  next(): number {
    this.state = (this.state + 0x6d2b79f5) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 15), this.state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  pick<const Choice>(...choices: Choice[]): Choice {
    return choices[this.between(0, choices.length - 1)];
  }
}
