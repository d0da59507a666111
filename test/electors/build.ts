/** Builds the electors into `dist/electors/`, from the libraries that their manifests pin. */

import { fileURLToPath } from "node:url";
import { Process } from "../bed/process.ts";

const BUILD_TIMEOUT_MS = 20 * 60_000;

export const SOURCES = fileURLToPath(new URL(".", import.meta.url));
export const BUILT = fileURLToPath(new URL("../../dist/electors/", import.meta.url));

async function run(folder: string, ...argv: string[]): Promise<void> {
  const build = new Process(argv, { cwd: SOURCES + folder, env: process.env });
  const { code, stdout, stderr } = await build.finished(BUILD_TIMEOUT_MS);
  if (code === 0) return;
  throw new Error(`the electors need Go, Maven with JDK 17, and Python 3.10\n$ ${build.command}\n${stdout}${stderr}`);
}

export function buildGoElectors(): Promise<void> {
  return run("go", "go", "build", "-buildvcs=false", "-o", `${BUILT}go/`, "./...");
}

export async function buildElectors(): Promise<void> {
  console.error(`Building the electors into ${BUILT}`);
  await Promise.all([
    buildGoElectors(),
    run("java", "mvn", "--batch-mode", "--quiet", "compile", "dependency:copy-dependencies"),
    run("python", "python3", "-m", "venv", `${BUILT}python`).then(() =>
      run("python", `${BUILT}python/bin/pip`, "install", "--quiet", "--requirement", "requirements.txt"),
    ),
  ]);
}
