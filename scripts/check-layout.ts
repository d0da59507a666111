/** The part of the linter that holds `src` to its layout. docs/dev/architecture.md gives the reasons. */

import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";

/** Each may import those before it. */
const CORE = ["lock", "safety", "output", "kube", "holders", "runtime", "command"];
/** Each may import the core, and the `exports.ts` of those before it. */
const FEATURES = ["gate", "migrate", "release", "diagnose", "list", "prune", "manifests"];
const ORDER = [...CORE, ...FEATURES, "cli", "main.ts"];

/** No I/O and no clock. biome.json keeps the globals from these. */
const PURE = /^(lock|safety)\/|\/(steps|rules|words)\//;
const LIBRARIES: [name: RegExp, users: RegExp][] = [
  [/^@kubernetes\/client-node/, /^kube\//],
  [/^commander$/, /^(cli|command)\/|command\.ts$/],
  [/^cli-table3$/, /^output\//],
  [/^ora$/, /^command\//],
];

function objection(file: string, target: string): string | undefined {
  const [from, to] = [file, target].map((path) => path.split("/")[0]);
  if (to !== from && ORDER.indexOf(to) > ORDER.indexOf(from)) return `${from} lies below ${to}`;
  if (to !== from && FEATURES.includes(from) && FEATURES.includes(to) && target !== `${to}/exports.ts`) {
    return `one feature uses another only through ${to}/exports.ts`;
  }
  return PURE.test(file) && !PURE.test(target) ? "a pure file imports only pure ones" : undefined;
}

function libraryObjection(file: string, library: string): string | undefined {
  if (PURE.test(file) && library.startsWith("node:")) return "a pure file does no I/O";
  return LIBRARIES.some(([name, users]) => name.test(library) && !users.test(file))
    ? "that is not its library"
    : undefined;
}

/** What is wrong with these sources, by their paths under `src`. An import of types alone counts too. */
export function layoutFaults(sources: Map<string, string>): string[] {
  const faults: string[] = [];
  const graph = new Map<string, string[]>();
  for (const [file, text] of sources) {
    if (!ORDER.includes(file.split("/")[0])) faults.push(`${file} is in no known folder`);
    graph.set(file, []);
    for (const [, name] of text.matchAll(/(?:^(?:import|export)\b[^;]*? from |\bimport\()"([^"]+)"/gm)) {
      const target = name.startsWith(".") ? posix.join(posix.dirname(file), name) : undefined;
      const why = target ? objection(file, target) : libraryObjection(file, name);
      if (why) faults.push(`${file} imports ${target ?? name}: ${why}`);
      if (target) graph.get(file).push(target);
    }
  }

  const done = new Set<string>();
  const visit = (file: string, path: string[]) => {
    if (path.includes(file)) faults.push(`a cycle: ${[...path.slice(path.indexOf(file)), file].join(" > ")}`);
    else if (!done.has(file)) for (const target of graph.get(file) ?? []) visit(target, [...path, file]);
    done.add(file);
  };
  for (const file of graph.keys()) visit(file, []);
  return faults;
}

if (process.argv[1].endsWith("check-layout.ts")) {
  const files = readdirSync("src", { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".ts"));
  const faults = layoutFaults(
    new Map(files.map((name) => [name.replaceAll("\\", "/"), readFileSync(`src/${name}`, "utf8")])),
  );
  for (const fault of faults) console.error(fault);
  process.exitCode = faults.length > 0 ? 1 : 0;
}
