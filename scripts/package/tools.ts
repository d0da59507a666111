import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import pinned from "./bun/package.json" with { type: "json" };
import { type Platform, programOn } from "./platforms.ts";

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubectl-leader", "packaging");
const TIMEOUT_MS = 15 * 60_000;

export const BUN_VERSION = pinned.dependencies.bun;

export function run(program: string, args: string[], options: { cwd?: string; env?: NodeJS.ProcessEnv } = {}): void {
  execFileSync(program, args, { ...options, stdio: ["ignore", "ignore", "inherit"], timeout: TIMEOUT_MS });
}

/** A folder in the cache, which `install` fills on first use. */
export function cached(name: string, install: (folder: string) => void): string {
  const folder = join(CACHE, name);
  const complete = join(folder, ".complete");
  if (existsSync(complete)) return folder;

  console.error(`Installing ${name} into ${folder} (once)`);
  mkdirSync(CACHE, { recursive: true });
  rmSync(folder, { recursive: true, force: true });
  install(folder);
  writeFileSync(complete, "");
  return folder;
}

/** The path of Bun for a platform. It comes through npm, so the lock file vouches for what ends up in a release. */
export function bunFor(platform: Platform): string {
  const { os, cpu } = platform.node;
  const folder = cached(`${platform.bun}-${BUN_VERSION}`, (cwd) => {
    cpSync("scripts/package/bun", cwd, { recursive: true });
    run("npm", ["ci", "--prefix=.", "--ignore-scripts", `--os=${os}`, `--cpu=${cpu}`, "--libc=glibc"], { cwd });
  });
  return join(folder, "node_modules", "@oven", platform.bun, "bin", programOn(platform, "bun"));
}

/** Gives an Intel macOS executable an ad-hoc signature, in place. */
export function sign(executable: string): void {
  const folder = cached("sigtool-0.1.3", (prefix) => {
    const create = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel=conda-forge"];
    run("micromamba", [...create, "sigtool=0.1.3", "cctools_osx-64=1030.6.3"]);
  });
  const env = { CODESIGN_ALLOCATE: join(folder, "bin", "x86_64-apple-darwin13.4.0-codesign_allocate") };
  run(join(folder, "bin", "codesign"), ["--force", "--sign", "-", "--identifier", "kubectl-leader", executable], {
    env,
  });
}
