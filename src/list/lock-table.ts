import type { LockReport } from "../lock/report.ts";
import { fitTable } from "../output/fit.ts";
import { isProbable, type Layout, lockHeader, lockRow } from "../output/locks.ts";
import { terminalWidth } from "../output/streams.ts";
import { Columns } from "../output/table.ts";

const FITTING = { name: "NAME", holder: "HOLDER", usual: { STYLE: "lease", OWNERS: "<none>", TYPE: "election" } };

/** A pipe gets every column, and one line for each lock. So does `-o wide`. */
export function lockTable(reports: LockReport[], serverNowMs: number, layout: Layout, hasHeader: boolean): string {
  const header = lockHeader(layout);
  const rows = reports.map((report) => lockRow(report, serverNowMs, layout));
  const width = terminalWidth();
  if (!width) return new Columns().layOut(hasHeader ? [header, ...rows] : rows);
  const table = fitTable(header, rows, layout.wide ? Number.MAX_SAFE_INTEGER : width, FITTING, hasHeader);
  const hasLegend = hasHeader && reports.some(({ holder }) => isProbable(holder));
  return hasLegend ? `${table}\n\nA holder with ? is probable, and not certain.` : table;
}
