/** Programs from Debian's packages. Unpacking them installs nothing and starts no service. */

import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { CACHE } from "./binaries.ts";
import { scratchFolder } from "./scratch.ts";

const TIMEOUT_MS = 10 * 60_000;

export const hasApt = (): boolean => !spawnSync("apt-get", ["--version"]).error;

export const runtimeFolder = (): string =>
  unpacked("runtime", ["containerd", "runc", "containernetworking-plugins", "busybox-static"]);

export const promtool = (): string => join(unpacked("prometheus", ["prometheus"]), "usr/bin/promtool");

/** The root of their files. */
function unpacked(name: string, packages: string[]): string {
  const folder = join(CACHE, name);
  if (existsSync(folder)) return folder;

  console.error(`Unpacking ${packages.join(", ")} into ${folder} (once)`);
  mkdirSync(CACHE, { recursive: true });
  const { path, remove } = scratchFolder(join(CACHE, "installing-"));
  const run = (program: string, ...args: string[]) =>
    execFileSync(program, args, { cwd: path, stdio: "pipe", timeout: TIMEOUT_MS });
  try {
    // Lists of our own leave the machine's as they are, and cannot be stale.
    mkdirSync(join(path, "lists", "partial"), { recursive: true });
    const apt = ["-o", `Dir::State::Lists=${join(path, "lists")}`, "-o", `Dir::Cache=${path}`];
    run("apt-get", ...apt, "update");
    run("apt-get", ...apt, "download", ...packages);
    for (const file of readdirSync(path).filter((name) => name.endsWith(".deb"))) run("dpkg-deb", "-x", file, "root");
    renameSync(join(path, "root"), folder);
  } finally {
    remove();
  }
  return folder;
}

export function busyboxIn(folder: string): string {
  return ["bin/busybox", "usr/bin/busybox"].map((path) => join(folder, path)).find(existsSync);
}
