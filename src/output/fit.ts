/**
 * A table for a terminal's width. Only its optional columns lose facts: one that says the usual thing in every row is
 * left out, a rare exception moves to a line below its row, and a name that is too long gets a line of its own.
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
  /** These are shown only where they cost no other column anything. The last is the first to go. */
  optional?: string[];
}

type Row = Record<string, string>;

/** `earlier` has the longest cell of each column in the rows that are printed already, and is brought up to date. */
export function fitTable(
  all: string[],
  cells: string[][],
  width: number,
  fitting: Fitting,
  earlier: Row = {},
): { top: string; body: string[] } {
  const { name, holder, usual, optional = [] } = fitting;
  const rows = cells.map((row): Row => Object.fromEntries(all.map((title, at) => [title, printable(row[at] ?? "")])));
  for (const [title, cell] of rows.flatMap((row) => Object.entries(row)))
    if (cell !== usual[title] && room(cell) >= room(earlier[title] ?? "")) earlier[title] = cell;
  const widthOf = (title: string) => Math.max(title.length, room(earlier[title] ?? ""), usual[title]?.length ?? 0);
  const total = (titles: string[], gap = GAP) => titles.reduce((sum, title) => sum + widthOf(title) + gap, -gap);
  const roomFor = (titles: string[]) => width - (total(titles) - widthOf(name) - widthOf(holder));

  const isTelling = (title: string) => title in earlier || !(title in usual);
  let header = all;
  for (const spare of optional.toReversed())
    if (total(header.filter(isTelling)) > width) header = header.filter((title) => title !== spare);
  const plain = header.filter((title) => !(title in usual));
  const layouts = [header.filter(isTelling), plain, plain.filter((title) => title !== "NAMESPACE" || title === holder)];
  const isRoomy = (titles: string[]) => roomFor(titles) >= Math.min(ROOMY, widthOf(name) + widthOf(holder));
  const isAmple = total(header, GAP + 1) <= width;
  const titles = isAmple ? header : (layouts.find(isRoomy) ?? (layouts.at(-1) as string[]));

  const left = Math.max(roomFor(titles), 2 * LEAST_WIDTH);
  const holderWidth = Math.min(widthOf(holder), Math.max(Math.floor(left / 2), left - widthOf(name)));
  const nameWidth = Math.min(widthOf(name), left - holderWidth);
  const cellOf = (row: Row, title: string) => {
    const text = row[title] ?? "";
    if (title === name && room(text) > nameWidth) return "";
    return title === holder ? shortened(text, holderWidth) : text;
  };
  const heading = titles.map((it) => it.padEnd({ [name]: nameWidth, [holder]: holderWidth }[it] ?? widthOf(it)));
  const table = [heading, ...rows.map((row) => titles.map((title) => cellOf(row, title)))];
  const columns = new Columns(true, isAmple ? GAP + 1 : GAP);
  const [top = "", ...lines] = columns.layOut(table).split("\n");
  const offsetOf = (title: string) => columns.offsetOf(titles.indexOf(title));

  const body = rows.flatMap((row, index) => {
    const hasHeading =
      "NAMESPACE" in row && !titles.includes("NAMESPACE") && row.NAMESPACE !== rows[index - 1]?.NAMESPACE;
    const notes = Object.keys(usual).filter(
      (title) => header.includes(title) && !titles.includes(title) && row[title] !== usual[title],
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
  return { top, body };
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

/** A pipe gets every column, and one line for each row. */
export function tableFor(width: number | undefined, header: string[], rows: string[][], fitting: Fitting): string {
  if (!width) return new Columns().layOut([header, ...rows]);
  const { top, body } = fitTable(header, rows, width, fitting);
  return [top, ...body].join("\n");
}
