/**
 * A table for a terminal's width. No fact is dropped: a column that says the usual thing in every row is left out, a
 * rare exception moves to a line below its row, and a name that is too long gets a line of its own.
 */

import { withStateColour } from "./colour.ts";
import { Columns, room } from "./table.ts";
import { printable } from "./text.ts";

const GAP = 2;
/** What the two long columns should have together before anything moves. */
const ROOMY = 76;
const LEAST_WIDTH = 12;

export interface Fitting {
  /** The headings of the column that is never cut, and of the one that may be. */
  name: string;
  holder: string;
  /** What these columns say in most rows. */
  usual: Record<string, string>;
}

type Row = Record<string, string>;

export function fitTable(
  header: string[],
  cells: string[][],
  width: number,
  fitting: Fitting,
  hasHeader = true,
): string {
  const { name, holder, usual } = fitting;
  const rows = cells.map(
    (row): Row => Object.fromEntries(header.map((title, at) => [title, printable(row[at] ?? "")])),
  );
  const widths = new Map(
    header.map((title) => [title, rows.reduce((most, row) => Math.max(most, room(row[title] ?? "")), title.length)]),
  );
  const widthOf = (title: string) => widths.get(title) ?? 0;
  const total = (titles: string[], gap = GAP) => titles.reduce((sum, title) => sum + widthOf(title) + gap, -gap);
  const roomFor = (titles: string[]) => width - (total(titles) - widthOf(name) - widthOf(holder));

  const telling = header.filter((title) => rows.some((row) => row[title] !== usual[title]));
  const plain = header.filter((title) => !(title in usual));
  const layouts = [telling, plain, plain.filter((title) => title !== "NAMESPACE")];
  const isRoomy = (titles: string[]) => roomFor(titles) >= Math.min(ROOMY, widthOf(name) + widthOf(holder));
  const isAmple = total(header, GAP + 1) <= width;
  const titles = isAmple ? header : (layouts.find(isRoomy) ?? (layouts.at(-1) as string[]));

  const left = Math.max(roomFor(titles), 2 * LEAST_WIDTH);
  const holderWidth = Math.min(widthOf(holder), Math.max(Math.floor(left / 2), left - widthOf(name)));
  const nameWidth = left - holderWidth;
  const cellOf = (row: Row, title: string) => {
    const text = row[title] ?? "";
    if (title === name && room(text) > nameWidth) return "";
    return title === holder ? shortened(text, holderWidth) : text;
  };
  const table = [titles, ...rows.map((row) => titles.map((title) => cellOf(row, title)))];
  const columns = new Columns(true, isAmple ? GAP + 1 : GAP);
  const [top = "", ...lines] = columns.layOut(table).split("\n");
  const offsetOf = (title: string) => columns.offsetOf(titles.indexOf(title));

  const body = rows.flatMap((row, index) => {
    const hasHeading =
      "NAMESPACE" in row && !titles.includes("NAMESPACE") && row.NAMESPACE !== rows[index - 1]?.NAMESPACE;
    const notes = Object.keys(usual).filter(
      (title) => !titles.includes(title) && (row[title] ?? usual[title]) !== usual[title],
    );
    const note = notes.map((title) => `${title.toLowerCase()}: ${row[title]}`).join(", ");
    const line = withStateColour(lines[index] ?? "", offsetOf("STATE"));
    const indent = offsetOf(name);
    const isLong = cellOf(row, name) === "";
    return [
      ...(hasHeading ? ["", `namespace ${row.NAMESPACE}:`] : []),
      ...(isLong ? broken(line.slice(0, indent) + row[name], width) : []),
      isLong ? " ".repeat(indent) + line.slice(indent) : line,
      ...broken(note && " ".repeat(indent + GAP) + note, width),
    ];
  });
  return [...(hasHeader ? [top] : []), ...body].join("\n");
}

/** A Pod's name tells most at its two ends. */
function shortened(text: string, width: number): string {
  if (room(text) <= width) return text;
  const kept = Math.floor((room(text) > text.length ? width / 2 : width) - 2);
  const end = Math.min(7, Math.floor(kept / 2));
  return `${text.slice(0, kept - end)}..${text.slice(-end)}`;
}

function broken(line: string, width: number): string[] {
  return line.length <= width ? [line].filter(Boolean) : (line.match(new RegExp(`.{1,${width}}`, "g")) ?? []);
}
