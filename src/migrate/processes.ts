import { spawnSync } from "node:child_process";
import { SECOND_MS } from "../lock/time.ts";

/** Where there is no `ps`, as on Windows, only `pid` itself. */
export function withDescendants(pid: number): number[] {
  const { stdout } = spawnSync("ps", ["-A", "-o", "pid=", "-o", "ppid="], { encoding: "utf8", timeout: 5 * SECOND_MS });
  const pairs = [...(stdout ?? "").matchAll(/(\d+) +(\d+)/g)];
  const family = new Set([pid]);
  for (const member of family) {
    for (const [, child, parent] of pairs) if (Number(parent) === member) family.add(Number(child));
  }
  return [...family];
}

/** Returns those that are still there. A negative id is a process group, and the signal 0 only asks. */
export function signalEach(pids: number[], signal: NodeJS.Signals | 0): number[] {
  return pids.filter((pid) => {
    try {
      return process.kill(pid, signal);
    } catch {
      return false;
    }
  });
}
