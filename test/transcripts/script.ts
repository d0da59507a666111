/**
 * Plays a script, from top to bottom. A line is one of these, or several statements with `; ` between them:
 *
 *   old1 leads under lease/op, using Java     a statement (statements.ts) and its traits
 *   $ release lease/op --force                a command, as run1, run2 and so on; the next line waits for its end
 *   wait 5s
 *   at 3s: ...                                at that time, wherever the line stands; a command runs beside the others
 *   before seal lease/old: ...                at the next such write: reserve, fence, seal, open, keep, unmark, prefer or unprefer
 *   after evict old1 +2s: ...
 *   # a comment
 */

import { runCommand } from "./command.ts";
import { describeGate } from "./gates.ts";
import { describeBelongings, describeLock } from "./lock-words.ts";
import { refText } from "./locks.ts";
import { Run } from "./run.ts";
import { perform } from "./statements.ts";
import { isLockKind, type WireLock } from "./store.ts";
import { parseSpanMs, Traits } from "./traits.ts";
import { World } from "./world.ts";

/** A line for the cases in which the electors or the user, and not the plugin, cause two leaders. */
export const TWO_LEADERS_EXPECTED = "# Two leaders are expected";

const LONGEST_CASE_MS = 3_600_000;
const AT = /^at (\S+): (.+)$/;
const AT_WRITE = /^(before|after) (\w+ [^\s:]+)(?: \+(\S+))?: (.+)$/;

/** Resolves to the transcript. */
export async function play(script: string): Promise<string> {
  const world = new World();
  const lines = script.split("\n").filter((line) => line && !line.startsWith("#"));
  await world.time.play(() => new Player(world).follow(lines), LONGEST_CASE_MS);
  for (const { text } of world.hooks) world.log.add("", `NEVER HAPPENED: ${text}`);
  world.log.add("end", ...standing(world));
  return world.log.text();
}

class Player {
  private readonly world: World;
  private readonly commands: Promise<void>[] = [];

  constructor(world: World) {
    this.world = world;
  }

  async follow(lines: string[]): Promise<void> {
    const { time } = this.world;
    const timed = lines.flatMap((line) => {
      const [, span, rest] = AT.exec(line) ?? [];
      return span ? { atMs: parseSpanMs(span), rest } : [];
    });
    for (const { atMs, rest } of timed) time.after(atMs, () => this.act(rest));
    for (const line of lines.filter((line) => !AT.test(line))) {
      if (line.startsWith("wait ")) await this.wait(parseSpanMs(line.slice("wait ".length)));
      else if (line.startsWith("$ ")) await this.start(line);
      else this.act(line);
    }
    const lastMs = Math.max(...timed.map(({ atMs }) => atMs));
    if (lastMs >= time.nowMs) await this.wait(lastMs - time.nowMs);
    for (const command of this.commands) await command;
  }

  private wait(ms: number): Promise<void> {
    this.world.hasBegun = true;
    return this.world.time.sleep(ms);
  }

  private act(line: string): void {
    const { world } = this;
    const [, moment, write, delay, rest] = AT_WRITE.exec(line) ?? [];
    if (moment === "before" || moment === "after") {
      const act = () => (delay ? world.time.after(parseSpanMs(delay), () => this.act(rest)) : this.act(rest));
      world.hooks.push({ moment, write, text: line, act });
    } else if (line.startsWith("$ ")) void this.start(line);
    else for (const sentence of line.split("; ")) this.say(sentence);
  }

  private say(sentence: string): void {
    const [statement, ...traits] = sentence.split(", ");
    // An elector tells by itself that it leads.
    if (!statement.includes(" leads under ")) this.world.tell(sentence);
    perform(this.world, statement, new Traits(traits));
  }

  private start(line: string): Promise<void> {
    const run = new Run(this.world);
    this.world.hasBegun = true;
    this.world.time.wake();
    run.tell(line);
    const finished = runCommand(run, line.slice("$ ".length)).then((lastWords) => run.end(...lastWords));
    const command = Promise.race([finished, run.ended]);
    this.commands.push(command);
    return command;
  }
}

function standing({ store, electors, gates }: World): string[] {
  const locks = store.all().filter(({ kind }) => isLockKind(kind));
  const leaders = new Set(electors.filter(({ isLeading }) => isLeading).map(({ name }) => name));
  return [
    leaders.size > 0 ? `leading: ${[...leaders].join(" and ")}` : "nobody leads",
    ...[...gates.values()].map(({ gate }) => `gate ${describeGate(gate)}`),
    ...locks.flatMap(({ kind, place, wire }) => [
      `${refText({ kind, ...place })}: ${describeLock(wire as WireLock)}`,
      ...describeBelongings(wire as WireLock).map((belonging) => `  with ${belonging}`),
    ]),
  ];
}
