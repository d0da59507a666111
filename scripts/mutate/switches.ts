/**
 * What instrumented code calls, as `__mutants`. With no mutant on, it notes those that would have changed a value.
 * A test that notes no such change cannot kill that mutant, and is not run against it.
 */

/** Far more than any test needs, and reached within a second or so by a mutant that loops. */
const MAX_PASSES = 2_000_000;

export class Switches {
  private active = -1;
  private passes = 0;
  private noted = new Set<number>();

  /** Without an id, the code runs as written. */
  turnOn(id = -1): void {
    this.active = id;
    this.passes = 0;
  }

  takeNoted(): number[] {
    const noted = [...this.noted];
    this.noted = new Set();
    return noted;
  }

  is(id: number): boolean {
    if (id !== this.active) return false;
    if (++this.passes > MAX_PASSES) throw new Error("the mutant loops");
    return true;
  }

  reach(id: number): boolean {
    this.note(id);
    return this.is(id);
  }

  differs<Value>(id: number, forced: boolean, value: Value): Value {
    if (value !== forced) this.note(id);
    return value;
  }

  /** The mutant gives the other answer for equal operands. */
  compare(id: number, operator: string, left: number, right: number): boolean {
    if (left <= right && left >= right) return operator.endsWith("=") !== this.reach(id);
    return operator.startsWith("<") ? left < right : left > right;
  }

  private note(id: number): void {
    if (this.active < 0) this.noted.add(id);
  }
}
