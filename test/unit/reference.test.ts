/** Holds the docs to what `--help` prints. */

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { buildProgram } from "../../src/cli/program.ts";
import { EXIT } from "../../src/command/exit-codes.ts";
import { sharedOptions } from "../../src/command/help.ts";
import { CODES } from "../../src/diagnose/rules/problem.ts";
import { STYLE_NAMES } from "../../src/lock/style.ts";
import { STATES } from "../../src/lock/verdict.ts";

const read = (path) => readFileSync(path, "utf8");
const flagsIn = (text) => [...new Set(text.match(/(?<![\w-])--?[a-zA-Z][\w-]*/g))].sort();

function sectionsOf(path) {
  const sections = read(path).split(/^## /m).slice(1);
  return new Map(sections.map((section) => [section.split("\n")[0], section]));
}

/** The rows, as cells, of the tables whose first column has this heading. */
function rowsOf(text, heading) {
  const tables = text.split("\n\n").filter((block) => new RegExp(`^\\| ${heading} +\\|`).test(block));
  const cellsOf = (line) =>
    line
      .split("|")
      .slice(1, -1)
      .map((cell) => cell.trim());
  return tables.flatMap((table) => table.trim().split("\n").slice(2).map(cellsOf));
}

/** Each option in a help text, as its flags and its text. */
function optionsIn(help) {
  const options = [...help.replace(/\n {8,}/g, " ").matchAll(/^ {2}(-.*?) {2,}(.*)$/gm)];
  return options
    .map(([, term, text]) => ({ flags: flagsIn(term), text }))
    .filter(({ flags }) => !flags.includes("--help"));
}

const below = (parent, path = []) =>
  parent.commands.flatMap((command) => {
    const words = [...path, command.name()];
    return [{ name: words.join(" "), command }, ...below(command, words)];
  });

const program = buildProgram();
const reference = sectionsOf("docs/commands.md");
const commandsIn = (heading) => heading.split(" and ");

test("the reference has a section for each command, and no other", () => {
  const documented = new Set([...reference.keys()].flatMap(commandsIn));
  expect(documented).toEqual(new Set(below(program).map(({ name }) => name)));
});

test.for(below(program))("the reference has the flags and defaults of $name", ({ name, command }) => {
  const sections = [...reference].filter(([heading]) => commandsIn(heading).includes(name));
  const rows = sections.flatMap(([, section]) => rowsOf(section, "Flag"));
  const options = optionsIn(command.helpInformation());
  expect(flagsIn(rows.map(([flags]) => flags).join())).toEqual(options.flatMap(({ flags }) => flags).sort());
  for (const { flags, text } of options) {
    const [, effect] = rows.find(([cell]) => flagsIn(cell).includes(flags[0]));
    expect(effect).toContain(/\(default (.*)\)$/.exec(text)?.[1] ?? "");
  }
});

test("the page on connecting has the flags that every command takes", () => {
  const documented = flagsIn(rowsOf(read("docs/connection.md"), "To choose").join());
  expect(documented).toEqual(
    optionsIn(sharedOptions(program))
      .flatMap(({ flags }) => flags)
      .sort(),
  );
});

test("the help starts with the commands, and leaves the flags to `options`", () => {
  const help = program.helpInformation();
  expect([...help.matchAll(/^ {2}(\w+) {2,}/gm)].map(([, name]) => name)).toEqual(
    program.commands.map((it) => it.name()),
  );
  expect(flagsIn(help)).toEqual([]);
});

test("every finding has a remedy in the manual", () => {
  const rows = rowsOf(read("docs/troubleshooting.md"), "Code");
  expect(rows.map(([code]) => code.replaceAll("`", "")).sort()).toEqual([...CODES].sort());
  expect(rows.filter(([, , remedy]) => remedy.length < 10)).toEqual([]);
});

test.for([
  ["Exit", Object.values(EXIT).map(String)],
  ["State", STATES],
  ["Style", STYLE_NAMES],
])("the reference lists each %s", ([heading, values]) => {
  const listed = rowsOf(read("docs/commands.md"), heading).flatMap(([cell]) => cell.replaceAll("`", "").split(", "));
  expect(new Set(listed)).toEqual(new Set(values));
});

const PAGES = readdirSync("docs", { recursive: true })
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);

test.for(["README.md", "CHANGELOG.md", ...PAGES])("every link in %s leads somewhere", (page) => {
  const anchorOf = (title) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const broken = [...read(page).matchAll(/\]\(([^)#:]*)(?:#([^)]*))?\)/g)].filter(([, file, anchor]) => {
    const path = file ? join(dirname(page), file) : page;
    const anchors = () => [...read(path).matchAll(/^#+ (.*)$/gm)].map(([, title]) => anchorOf(title));
    return !existsSync(path) || (anchor && !anchors().includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

const isForMaintainers = (page) => page.startsWith("docs/dev/");

test("the README links to each of a user's pages, and the architecture to the others", () => {
  const isLinked = (page) =>
    read("README.md").includes(`(${page})`) ||
    (isForMaintainers(page) && read("docs/dev/architecture.md").includes(`(${basename(page)})`));
  expect(PAGES.filter((page) => !isLinked(page))).toEqual([]);
});

test("a user's pages hold at most 10,000 words, counted as wc does", () => {
  const text = ["README.md", ...PAGES.filter((page) => !isForMaintainers(page))].map(read).join("\n");
  expect(text.match(/\S+/g).length).toBeLessThanOrEqual(10_000);
});
