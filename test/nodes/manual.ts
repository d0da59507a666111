/** Runs the commands of a page's `console` blocks, and holds the page to what they print. */

import { mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { expect } from "vitest";
import { helmBinary } from "../bed/binaries.ts";
import { GO_SETTINGS, Process } from "../bed/process.ts";
import { withoutWaits } from "../e2e/checks.ts";

const BLOCK = /^```console\n(.*?)^```$/gms;
const helm = await helmBinary();

/** What differs from run to run. */
const VARIABLE: [RegExp, string][] = [
  [/-[4-9bcdf]{6,10}-[b-z2-9]{5}\b/g, "-POD"],
  [/revision \w+/g, "revision"],
  [/[0-9a-f]{8}-[0-9a-f-]{27}/g, "UUID"],
  [/^LAST DEPLOYED.*/, "DATE"],
  [/\b\d[\d.hm]*[smh]\b/g, "SPAN"],
  [/(about|up to|at least) SPAN/g, "SPAN"],
  [/\s+/g, " "],
];

/** A gate may be lifted without a turn, so that line is left out too. */
const steadyPartOf = (output: string) => withoutWaits(output).replace(/^admitted revision .*\n/gm, "");

function shapesOf(output: string): string[] {
  const lines = steadyPartOf(output).split("\n").filter(Boolean);
  return lines.map((line) => VARIABLE.reduce((text, [pattern, word]) => text.replace(pattern, word), line).trim());
}

/** With no heading, the text before the first. */
function sectionOf(page: string, heading?: string): string {
  const [opening, ...sections] = readFileSync(page, "utf8").split(/^(?=## )/m);
  return heading ? sections.find((section) => section.startsWith(`## ${heading}\n`)) : opening;
}

export interface Walk {
  page: string;
  heading?: string;
  /** One for each command. */
  exitCodes: number[];
  /** What `./chart` is. */
  chart?: string;
}

/** With KUBECTL_LEADER_TEST_REWRITE set, it writes the output into the page instead. */
export async function walkThrough(bed, { page, heading, exitCodes, chart }: Walk): Promise<void> {
  const home = mkdtempSync(join(bed.cluster.dir, "reader-"));
  symlinkSync(resolve(process.env.KUBECTL_LEADER_TEST_PLUGIN), join(home, "kubectl-leader"));
  symlinkSync(helm, join(home, "helm"));
  if (chart) symlinkSync(chart, join(home, "chart"));
  const PATH = [home, bed.cluster.bin, "/usr/bin", "/bin"].join(delimiter);
  const options = { cwd: home, env: { ...GO_SETTINGS, HOME: home, PATH, KUBECONFIG: bed.kubeconfig } };

  const section = sectionOf(page, heading);
  const steps = [...section.matchAll(BLOCK)].flatMap(([, block]) => block.split(/^\$ /m).slice(1));
  expect(steps).toHaveLength(exitCodes.length);
  const printed: string[] = [];
  for (const [index, step] of steps.entries()) {
    const [command, ...shown] = step.split("\n");
    const shell = bed.adopt(new Process(["/bin/sh", "-c", `exec 2>&1; ${command}`], options));
    shell.closeInput();
    const { code, stdout } = await shell.finished(240_000);
    expect(code, `${command}\n${stdout}`).toBe(exitCodes[index]);
    printed.push(`$ ${command}\n${steadyPartOf(stdout)}`);
    if (process.env.KUBECTL_LEADER_TEST_REWRITE) continue;
    const actual = shapesOf(stdout);
    const missing = shapesOf(shown.join("\n")).filter((line) => !actual.includes(line));
    expect(missing, `${command}\n${stdout}`).toEqual([]);
  }
  if (!process.env.KUBECTL_LEADER_TEST_REWRITE) return;
  const rewritten = section.replace(BLOCK, (_, block) => {
    return `\`\`\`console\n${printed.splice(0, block.match(/^\$ /gm).length).join("")}\`\`\``;
  });
  writeFileSync(
    page,
    readFileSync(page, "utf8").replace(section, () => rewritten),
  );
}
