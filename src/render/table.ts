import Table from "cli-table3";
import { printable } from "./text.ts";

const GAP = 3;
/** cli-table3's layout takes quadratic time, so it gets a few rows at once. */
const ROWS_AT_ONCE = 25;
const EDGES = ["top", "bottom", "left", "right", "mid", "middle"];
const JOINTS = ["top-mid", "top-left", "top-right", "bottom-mid", "bottom-left", "bottom-right"];
const NO_BORDERS = Object.fromEntries(
  [...EDGES, ...JOINTS, "left-mid", "mid-mid", "right-mid"].map((part) => [part, ""]),
);

/** Borderless, like kubectl's. Columns only ever widen, so that rows printed later line up with earlier ones. */
export class Columns {
  private readonly widths: number[] = [];

  layOut(rows: string[][]): string {
    const cells = rows.map((row) => row.map(printable));
    for (const row of cells) {
      for (const [index, cell] of row.entries()) this.widths[index] = Math.max(this.widths[index] ?? 0, room(cell));
    }
    const chunks: string[] = [];
    for (let start = 0; start < cells.length; start += ROWS_AT_ONCE) {
      const table = new Table({
        chars: NO_BORDERS,
        colWidths: this.widths.map((width) => width + GAP),
        style: { "padding-left": 0, "padding-right": 0, head: [], border: [], compact: true },
      });
      table.push(...cells.slice(start, start + ROWS_AT_ONCE));
      chunks.push(...table.toString().split("\n"));
    }
    return chunks.map((line) => line.trimEnd()).join("\n");
  }
}

/** Enough columns for the text however wide its characters are drawn: a narrower cell would be cut. */
function room(cell: string): number {
  return cell.length + (cell.match(/[^ -~]/g)?.length ?? 0);
}
