import Table from "cli-table3";
import { printable } from "./text.ts";

const GAP = 3;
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

  constructor(isForTerminal = process.stdout.isTTY) {
    this.isForTerminal = isForTerminal;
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

  private drawn(rows: string[][]): string[] {
    const table = new Table({
      chars: NO_BORDERS,
      colWidths: this.widths.map((width) => width + GAP),
      style: { "padding-left": 0, "padding-right": 0, head: [], border: [], compact: true },
    });
    table.push(...rows);
    return table.toString().split("\n");
  }

  /** The same lines, for text whose every character is one column wide. */
  private padded(rows: string[][]): string[] {
    return rows.map((row) => row.map((cell, index) => cell.padEnd((this.widths[index] ?? 0) + GAP)).join(""));
  }
}

/** Enough columns for the text however wide its characters are drawn: a narrower cell would be cut. */
function room(cell: string): number {
  return cell.length + (cell.match(/[^ -~]/g)?.length ?? 0);
}
