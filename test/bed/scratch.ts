import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";

export interface Scratch {
  path: string;
  remove(): void;
}

/** A fresh folder that goes away even if we are killed. */
export function scratchFolder(prefix: string): Scratch {
  const path = mkdtempSync(prefix);
  // `read` fails when our end of the pipe closes without a line. The pause lets the folder's users die first.
  const janitor = spawn("/bin/sh", ["-c", 'read _ || { sleep 1; rm -rf "$1"; }', "sh", path], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  janitor.unref();
  return {
    path,
    remove() {
      rmSync(path, { recursive: true, force: true });
      if (!janitor.stdin.writableEnded) janitor.stdin.end("\n");
    },
  };
}
