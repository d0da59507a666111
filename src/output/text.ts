/** Text from the cluster or the user is never trusted to move a cursor, start a line or reorder one. */

import { dump } from "js-yaml";

const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

function unicodeEscape(character: string): string {
  return character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function printable(text: string): string {
  return text.replace(UNPRINTABLE, unicodeEscape);
}

/** `indent` 0 gives one line. */
export function asJson(value: unknown, indent = 2): string {
  return JSON.stringify(value, null, indent).split("\n").map(printable).join("\n");
}

/** YAML has escapes only between double quotes. */
export function asYaml(value: unknown): string {
  const options = { lineWidth: -1, noRefs: true, skipInvalid: true };
  const plain = dump(value, options).slice(0, -1);
  if (plain.split("\n").every((line) => line === printable(line))) return plain;
  const quoted = dump(value, { ...options, forceQuotes: true, quotingType: '"' }).trimEnd();
  const escaped = (it: string) => (it === "\n" ? it : `\\U${it.codePointAt(0)?.toString(16).padStart(8, "0")}`);
  return quoted.replace(UNPRINTABLE, escaped);
}

/** A command line that a POSIX shell reads back as these words. */
export function asCommandLine(words: string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}

/** Breaks prose between words, under its own indent, label or number. A command stays whole, so that it can be pasted. */
export function wrapped(line: string, columns: number): string {
  const [lead = ""] = /^(\w+: {2,}| +\d+\. | *)/.exec(line) ?? [];
  const room = columns - Math.max(lead.length, 2);
  if (line.length <= columns || room < 20 || /(^ +|: {2})kubectl /.test(line)) return line;
  const pieces = line.slice(lead.length).match(new RegExp(`\\S.{0,${room - 1}}(?= |$)|\\S+`, "g")) ?? [];
  return lead + pieces.join(`\n${" ".repeat(Math.max(lead.length, 2))}`);
}
