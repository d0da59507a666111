import type { State } from "../lock/verdict.ts";

const [RED, YELLOW, CYAN] = [31, 33, 36];
/** Only the states that need attention. */
const COLOURS: Partial<Record<string, number>> = {
  Stuck: RED,
  Expired: RED,
  Unknown: YELLOW,
  Abandoned: YELLOW,
  Fenced: YELLOW,
  Reserved: YELLOW,
  Sealed: CYAN,
} satisfies Partial<Record<State, number>>;

/** Colours the state that starts at `offset`, if stdout takes colour. */
export function withStateColour(line: string, offset: number): string {
  const { stdout, env } = process;
  const [state = ""] = /^\w*/.exec(line.slice(offset)) ?? [];
  const colour = stdout.isTTY && !env.NO_COLOR && env.TERM !== "dumb" ? COLOURS[state] : undefined;
  return colour
    ? `${line.slice(0, offset)}\u001b[${colour}m${state}\u001b[39m${line.slice(offset + state.length)}`
    : line;
}
