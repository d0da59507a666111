/** Images in the format of `docker save`, made from files of this machine. */

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const SANDBOX_IMAGE = "bed.invalid/sandbox:1";
export const SHELL_IMAGE = "bed.invalid/shell:1";
export const PLUGIN_IMAGE = "bed.invalid/kubectl-leader:1";

const CONTAINERFILE = new URL("../../../Containerfile", import.meta.url);

/** Returns the paths of their archives. */
export function writeImages(folder: string, busybox: string, plugin: string): string[] {
  const withShell = (root: string) => {
    cpSync(busybox, join(root, "bin", "busybox"));
    // For the electors, which need the loader.
    copyLibraries(plugin, root);
    for (const name of ["sh", "sleep", "httpd", "test", "date", "mkfifo"])
      symlinkSync("busybox", join(root, "bin", name));
  };
  // As the Containerfile's: glibc, the executable, and no shell.
  const instructions = readFileSync(CONTAINERFILE, "utf8");
  const Entrypoint = JSON.parse(/^ENTRYPOINT (.*)$/m.exec(instructions)[1]);
  const withPlugin = (root: string) => {
    cpSync(plugin, join(root, Entrypoint[0]));
    copyLibraries(plugin, root);
  };
  return [
    writeImage(
      folder,
      SANDBOX_IMAGE,
      { Entrypoint: ["/bin/sh", "-c", "trap exit TERM; sleep 999999 & wait"] },
      withShell,
    ),
    writeImage(folder, SHELL_IMAGE, {}, withShell),
    writeImage(folder, PLUGIN_IMAGE, { Entrypoint, User: /^USER (.*)$/m.exec(instructions)[1] }, withPlugin),
  ];
}

function copyLibraries(program: string, root: string): void {
  for (const [library] of String(execFileSync("ldd", [program])).matchAll(/\/\S+/g)) {
    cpSync(library, join(root, library), { dereference: true });
  }
}

function writeImage(parent: string, tag: string, config: object, fill: (root: string) => void): string {
  const folder = mkdtempSync(join(parent, "image-"));
  const tar = (...args: string[]) => execFileSync("tar", args, { cwd: folder });
  mkdirSync(join(folder, "root"));
  fill(join(folder, "root"));
  tar("-C", "root", "-cf", "layer.tar", ".");
  const digest = createHash("sha256")
    .update(readFileSync(join(folder, "layer.tar")))
    .digest("hex");
  const files = {
    "config.json": {
      architecture: process.arch === "x64" ? "amd64" : process.arch,
      os: "linux",
      config: { Env: ["PATH=/bin"], ...config },
      rootfs: { type: "layers", diff_ids: [`sha256:${digest}`] },
    },
    "manifest.json": [{ Config: "config.json", RepoTags: [tag], Layers: ["layer.tar"] }],
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), JSON.stringify(content));
  tar("-cf", "image.tar", "layer.tar", ...Object.keys(files));
  return join(folder, "image.tar");
}
