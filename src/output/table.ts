import Table from "cli-table3";
import { printable } from "./text.ts";

/** cli-table3's layout takes quadratic time, so it gets a few rows at once. */
const ROWS_AT_ONCE = 25;
/** cli-table3 is slow. It draws what a terminal can show, and wide characters; the rest needs only padding. */
const MANY_ROWS = 100;
const EDGES = ["top", "bottom", "left", "right", "mid", "middle"];
const JOINTS = ["top-mid", "top-left", "top-right", "bottom-mid", "bottom-left", "bottom-right"];
const NO_BORDERS = Object.fromEntries(
  [...EDGES, ...JOINTS, "left-mid", "mid-mid", "right-mid"].map((part) => [part, ""]),
);

/** Borderless, like kubectl's. Columns only ever widen, so that rows printed later line up with earlier ones. */
export class Columns {
  private readonly widths: number[] = [];
  private readonly isForTerminal: boolean;
  private readonly gap: number;

  constructor(isForTerminal = process.stdout.isTTY, gap = 3) {
    this.isForTerminal = isForTerminal;
    this.gap = gap;
  }

  layOut(rows: string[][]): string {
    const cells = rows.map((row) => row.map(printable));
    for (const row of cells) {
      for (const [index, cell] of row.entries()) this.widths[index] = Math.max(this.widths[index] ?? 0, room(cell));
    }
    const chunks: string[] = [];
    for (let start = 0; start < cells.length; start += ROWS_AT_ONCE) {
      const some = cells.slice(start, start + ROWS_AT_ONCE);
      const isPlain =
        (!this.isForTerminal || cells.length > MANY_ROWS) && some.flat().every((cell) => room(cell) === cell.length);
      chunks.push(...(isPlain ? this.padded(some) : this.drawn(some)));
    }
    return chunks.map((line) => line.trimEnd()).join("\n");
  }

  /** Where that column starts, in the lines laid out last. */
  offsetOf(column: number): number {
    return this.widths.slice(0, column).reduce((sum, width) => sum + width + this.gap, 0);
  }

  private drawn(rows: string[][]): string[] {
    const table = new Table({
      chars: NO_BORDERS,
      colWidths: this.widths.map((width) => width + this.gap),
      style: { "padding-left": 0, "padding-right": 0, head: [], border: [], compact: true },
    });
    table.push(...rows);
    return table.toString().split("\n");
  }

  /** The same lines, for text whose every character is one column wide. */
  private padded(rows: string[][]): string[] {
    return rows.map((row) => row.map((cell, index) => cell.padEnd((this.widths[index] ?? 0) + this.gap)).join(""));
  }
}

/** Enough columns for the text however wide its characters are drawn: a narrower cell would be cut. */
export function room(cell: string): number {
  return cell.length + (cell.match(/[^ -~]/g)?.length ?? 0);
}
