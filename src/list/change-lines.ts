/** `ls -w`: one row, or one document, for each change. */

import { nameOf } from "../lock/object.ts";
import { formatTime } from "../lock/time.ts";
import { fitTable } from "../output/fit.ts";
import { holderJson, type Layout, lockHeader, lockJson, lockRow } from "../output/locks.ts";
import { Columns } from "../output/table.ts";
import { asJson, asYaml, printable } from "../output/text.ts";
import { FITTING, widthFor } from "./lock-table.ts";
import { type LockChange, tellChange } from "./rules/changes.ts";

/** Ages would be out of date a moment after they were printed. */
const AGES = ["OWNERS", "HELD", "RENEWED", "AGE"];
/** Room for what later rows may say. */
const LONGEST = { STATE: "Abandoned", CHANGE: "failover from pod orders-595865d676-z8g79" };

export function changePrinter(
  format: string | undefined,
  layout: Layout,
  headers: boolean,
): (changes: LockChange[]) => string {
  if (format === "json") return (changes) => changes.map((change) => asJson(changeJson(change), 0)).join("\n");
  if (format === "yaml") return (changes) => changes.map((change) => `---\n${asYaml(changeJson(change))}`).join("\n");
  if (format === "name") return (changes) => changes.map(({ report }) => printable(nameOf(report.lock))).join("\n");

  const titles = lockHeader(layout);
  const timeless = (cells: string[]) => cells.filter((_, index) => !AGES.includes(titles[index] ?? ""));
  const header = ["TIME", ...timeless(titles), "CHANGE"];
  const fitting = { ...FITTING, usual: { ...FITTING.usual, CHANGE: "" } };
  const [columns, longest] = [new Columns(), { ...LONGEST }];
  columns.layOut([header.map((title) => (title === "STATE" ? LONGEST.STATE : ""))]);
  let lastTop: string | undefined;
  return (changes) => {
    const rows = changes.map((change) => [
      formatTime(change.serverNowMs).slice(11),
      ...timeless(lockRow(change.report, change.serverNowMs, layout)),
      tellChange(change),
    ]);
    const width = widthFor(layout);
    const fitted = width ? fitTable(header, rows, width, fitting, longest) : undefined;
    // On a terminal the heading comes again whenever the columns have moved.
    const hasHeader = headers && lastTop !== (fitted?.top ?? "");
    lastTop = fitted?.top ?? "";
    if (!fitted) return columns.layOut(hasHeader ? [header, ...rows] : rows);
    return [...(hasHeader ? [fitted.top] : []), ...fitted.body].join("\n");
  };
}

export function changeJson({ kind, report, before, previous, serverNowMs }: LockChange) {
  return {
    time: formatTime(serverNowMs),
    change: kind,
    ...lockJson(report),
    previousState: before?.state ?? null,
    previousHolder: holderJson(previous),
  };
}
