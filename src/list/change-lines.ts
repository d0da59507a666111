/** `ls -w`: one row, or one document, for each change. */

import { nameOf } from "../lock/object.ts";
import { formatTime } from "../lock/time.ts";
import { withStateColour } from "../output/colour.ts";
import { holderJson, type Layout, lockHeader, lockJson, lockRow } from "../output/locks.ts";
import { Columns } from "../output/table.ts";
import { asJson, asYaml, printable } from "../output/text.ts";
import { type LockChange, tellChange } from "./rules/changes.ts";

/** Ages would be out of date a moment after they were printed. */
const AGES = ["OWNERS", "HELD", "RENEWED", "AGE"];
/** Room for the states that later rows may have. */
const STATE_WIDTH = "Abandoned".length;

export function changePrinter(
  format: string | undefined,
  layout: Layout,
  headers: boolean,
): (changes: LockChange[]) => string {
  if (format === "json") return (changes) => changes.map((change) => asJson(changeJson(change), 0)).join("\n");
  if (format === "yaml") return (changes) => changes.map((change) => `---\n${asYaml(changeJson(change))}`).join("\n");
  if (format === "name") return (changes) => changes.map(({ report }) => printable(nameOf(report.lock))).join("\n");

  const header = lockHeader(layout);
  const timeless = (cells: string[]) =>
    cells.flatMap((cell, index) =>
      AGES.includes(header[index] ?? "") ? [] : header[index] === "STATE" ? cell.padEnd(STATE_WIDTH) : cell,
    );
  const columns = new Columns();
  const pending = headers ? [["TIME", ...timeless(header), "CHANGE"]] : [];
  return (changes) => {
    const rows = changes.map((change) => [
      formatTime(change.serverNowMs).slice(11),
      ...timeless(lockRow(change.report, change.serverNowMs, layout)),
      tellChange(change),
    ]);
    const lines = columns.layOut([...pending.splice(0), ...rows]).split("\n");
    const offset = columns.offsetOf(1 + timeless(header).findIndex((title) => title.startsWith("STATE")));
    return lines.map((line) => withStateColour(line, offset)).join("\n");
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
