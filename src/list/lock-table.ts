import type { LockReport } from "../lock/report.ts";
import { type Fitting, fitTable } from "../output/fit.ts";
import { isProbable, type Layout, lockHeader, lockRow } from "../output/locks.ts";
import { terminalWidth } from "../output/streams.ts";
import { Columns } from "../output/table.ts";

export const FITTING: Fitting = {
  name: "NAME",
  holder: "HOLDER",
  usual: { STYLE: "lease", OWNERS: "<none>", TYPE: "election" },
  optional: ["WORKLOAD", "NODE"],
};

/** The width that a table must fit. Undefined for a pipe, which gets one line for each lock. So does `-o wide`. */
export function widthFor({ wide }: Layout): number | undefined {
  return terminalWidth() && (wide ? Number.MAX_SAFE_INTEGER : terminalWidth());
}

export function lockTable(reports: LockReport[], serverNowMs: number, asked: Layout, hasHeader: boolean): string {
  const width = widthFor(asked);
  const layout = { ...asked, places: width !== undefined };
  const header = lockHeader(layout);
  const rows = reports.map((report) => lockRow(report, serverNowMs, layout));
  if (!width) return new Columns().layOut(hasHeader ? [header, ...rows] : rows);
  const { top, body } = fitTable(header, rows, width, FITTING);
  const legend = reports.some(({ holder }) => isProbable(holder))
    ? ["", "A holder with ? is probable, and not certain."]
    : [];
  return (hasHeader ? [top, ...body, ...legend] : body).join("\n");
}
