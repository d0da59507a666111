/** What can be wrong with the machine that the plugin runs on. */

import { mkdtempSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Cluster } from "../bed/control-plane.ts";

const LAUNCHER = fileURLToPath(new URL("../../bin/kubectl-leader", import.meta.url));

const REDIRECTIONS = {
  full: "exec >/dev/full",
  closed: "exec >&-",
  "a broken pipe": 'mkfifo "$HOME/pipe"; exec 4<>"$HOME/pipe" >"$HOME/pipe" 4<&-',
};

export interface Workstation {
  stdout?: keyof typeof REDIRECTIONS;
  clockOffHours?: number;
}

const wrongDate = (hours: number) => `
  const Real = Date;
  globalThis.Date = class extends Real {
    static now = () => Real.now() + ${hours * 3_600_000};
    constructor(...given) { super(...(given.length > 0 ? given : [Date.now()])); }
  };`;

/** The environment in which kubectl finds the plugin behind a script that sets these faults up. */
export function environmentOf({ dir, bin }: Cluster, { stdout, clockOffHours }: Workstation): NodeJS.ProcessEnv {
  const folder = mkdtempSync(join(dir, "workstation-"));
  const script = ["#!/bin/sh", stdout ? REDIRECTIONS[stdout] : "", 'exec "$PLUGIN" "$@"'];
  writeFileSync(join(folder, "kubectl-leader"), script.join("\n"), { mode: 0o755 });
  const PATH = [folder, bin, dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter);
  if (!clockOffHours) return { PATH, PLUGIN: resolve(process.env.KUBECTL_LEADER_TEST_PLUGIN || LAUNCHER) };

  // The executable ignores NODE_OPTIONS, so a wrong clock always runs on Node.
  writeFileSync(join(folder, "clock.cjs"), wrongDate(clockOffHours));
  return { PATH, PLUGIN: LAUNCHER, NODE_OPTIONS: `--require "${join(folder, "clock.cjs")}"` };
}
