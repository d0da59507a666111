import type { LockReport } from "../plan/report.ts";
import { fitTable } from "./fit.ts";
import { isProbable, type Layout, lockHeader, lockRow } from "./locks.ts";
import { terminalWidth } from "./streams.ts";
import { Columns } from "./table.ts";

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
