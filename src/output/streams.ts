/** Results go to stdout, and everything else to stderr. A stream that breaks never interrupts a handover. */

import { printable, wrapped } from "./text.ts";

const FLUSH_MS = 60_000;

let failure: NodeJS.ErrnoException | undefined;
/** Only the callback of a real write tells that a pipe has taken it: Bun answers an empty one at once. */
const lastWrites = new Map<NodeJS.WriteStream, Promise<void>>();
const broken = new AbortController();

process.stdout.on("error", (error) => {
  failure ??= error;
  broken.abort();
});
process.stderr.on("error", () => {});

/** Aborts when stdout takes no more. */
export const stdoutBroken = broken.signal;

/** For text whose parts are escaped already. */
export function print(text: string, end = "\n"): void {
  if (!failure) write(process.stdout, text, end);
}

export function printLines(lines: string[]): void {
  if (lines.length > 0) print(fitted(lines, process.stdout));
}

export function note(...lines: string[]): void {
  if (lines.length > 0) write(process.stderr, fitted(lines, process.stderr));
}

function write(stream: NodeJS.WriteStream, text: string, end = "\n"): void {
  lastWrites.set(stream, new Promise((resolve) => stream.write(text + end, () => setImmediate(resolve))));
}

function fitted(lines: string[], { isTTY, columns }: NodeJS.WriteStream): string {
  return lines.map((line) => (isTTY ? wrapped(printable(line), columns) : printable(line))).join("\n");
}

/** Resolves to the reason why the results were lost, unless they arrived or their reader wanted no more. */
export async function flush(): Promise<string | undefined> {
  const isStalled = !(await drained(process.stdout)) && !failure;
  const lost = isStalled ? "nothing reads them" : failure?.code === "EPIPE" ? undefined : failure?.message;
  if (lost) note(`error: could not write the results: ${lost}`);
  await drained(process.stderr);
  return lost;
}

/** A pager may hold a stream for as long as its user reads, but only a terminal has a user. */
function drained(stream: NodeJS.WriteStream): Promise<boolean> {
  return new Promise((resolve) => {
    if (!process.stderr.isTTY) setTimeout(resolve, FLUSH_MS, false);
    void Promise.resolve(lastWrites.get(stream)).then(() => resolve(true));
  });
}

/** Undefined unless stdout is a terminal that says how wide it is. */
export function terminalWidth(): number | undefined {
  return (process.stdout.isTTY && process.stdout.columns) || undefined;
}
