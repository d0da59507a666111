// Times the executable beside the real kubectl, and ends with the tables of docs/dev/performance.md.

import { availableParallelism, cpus, loadavg } from "node:os";
import { Argument, Command, InvalidArgumentError } from "commander";
import { DEFAULT_VERSION } from "../../test/bed/binaries.ts";
import { EXECUTABLE, type Figures } from "./measure.ts";
import { watchMemory } from "./memory.ts";
import { Clusters, ROWS, type Row } from "./rows.ts";
import { benchWatcher } from "./watcher.ts";

const SLOW = ["tenfold", "memory", "watcher-10", "watcher-100"];
const QUICK = Object.keys(ROWS).filter((name) => !SLOW.includes(name));
const HEADER = ["Work", "Beside", "Ratio", "Goal", "Time, ms", "CPU, ms", "Requests", "Replies, kB", "Peak, MB"];

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number above 0.");
  return Number(text);
}

function cellsOf({ work, beside, goal }: Row, [ours, theirs]: Figures[]): string[] {
  if (!ours || !theirs) throw new Error(`${work} has nothing to compare`);
  const ratio = goal.isOfCpu ? ours.cpuMs / theirs.cpuMs : ours.ms / theirs.ms;
  const isMet = ratio <= goal.ratio && ours.peakMb < (goal.peakMb ?? Number.POSITIVE_INFINITY);
  if (!isMet) process.exitCode = 1;
  const both = (key: keyof Figures, unit = 1) => [ours, theirs].map((each) => Math.round(each[key] / unit)).join(" / ");
  const aim = `${goal.ratio}×${goal.isOfCpu ? " CPU" : ""}${goal.peakMb ? `, ${goal.peakMb} MB` : ""}${isMet ? "" : ": missed"}`;
  const figures = [both("ms"), both("cpuMs"), both("requests"), both("bytes", 1000), both("peakMb")];
  return [work, beside, `${ratio.toFixed(2)}×`, aim, ...figures];
}

function markdown(header: string[], rows: string[][]): string {
  const widths = header.map((title, index) => Math.max(title.length, ...rows.map((row) => row[index]?.length ?? 0)));
  return [header, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, index) => cell.padEnd(widths[index] ?? 0)).join(" | ")} |`)
    .join("\n");
}

const program = new Command("npm run bench --")
  .addArgument(new Argument("[rows...]", "what to measure").choices([...QUICK, ...SLOW, "all"]).default(QUICK))
  .option("--runs <count>", "timed runs of each command", count, 11)
  .option("--minutes <count>", "how long the memory and watcher rows last", count, 30)
  .parse();
const { runs, minutes } = program.opts<{ runs: number; minutes: number }>();
const isChosen = (name: string) => [name, "all"].some((word) => program.processedArgs[0].includes(word));

const clusters = new Clusters();
try {
  const [rows, loads]: [string[][], number[]] = [[], []];
  for (const [name, row] of Object.entries(ROWS).filter(([name]) => isChosen(name))) {
    rows.push(cellsOf(row, await row.measure(clusters, runs)));
    loads.push(loadavg()[0] ?? 0);
    console.error(`${name}: ${rows.at(-1)?.slice(2).join(" | ")}`);
  }
  const memory = isChosen("memory") ? await watchMemory(await clusters.of(), EXECUTABLE, minutes) : [];
  const watchers: string[][] = [];
  for (const workloads of [10, 100].filter((it) => isChosen(`watcher-${it}`))) {
    const { idle, busy, mb, msPerGate } = await benchWatcher(EXECUTABLE, workloads, minutes);
    const isMet = idle.cpuPercent < 5 && idle.requestsPerSecond < 3 && Math.max(...mb) < 150;
    if (!isMet) process.exitCode = 1;
    const costs = [idle, busy].map((it) => `${it.cpuPercent.toFixed(1)}%, ${it.requestsPerSecond.toFixed(1)}/s`);
    watchers.push([`${workloads}${isMet ? "" : ": missed"}`, ...costs, mb.join(", "), msPerGate.toFixed(2)]);
  }
  if (watchers.length > 0)
    console.log(markdown(["Workloads", "At rest", "With rollouts", "Peak, MB", "Server, ms"], watchers));

  if (rows.length > 0) {
    const load = `${Math.min(...loads).toFixed(1)} to ${Math.max(...loads).toFixed(1)}`;
    console.log(`${markdown(HEADER, rows)}\n`);
    console.log(`Medians of ${runs} runs, with Kubernetes ${DEFAULT_VERSION} and a load average of ${load},`);
    console.log(`on ${availableParallelism()} cores of ${cpus()[0]?.model}.\n`);
  }
  if (memory[0]) {
    const ends = memory[0].mb.map((_, index, all) => `To ${((index + 1) * minutes) / all.length} min`);
    const lines = memory.map(({ name, mb }) => [`\`${name}\``, ...mb.map(String)]);
    console.log(markdown(["Peak, MB", ...ends], lines));
  }
} finally {
  await clusters.stop();
}
