import { join } from "node:path";
import { type Platform, programOn, thisPlatform } from "./platforms.ts";
import { bunFor, run, sign } from "./tools.ts";

/** Joins the last build's bundle with Bun's runtime for a platform, and returns the path of the executable. */
export function compile(platform: Platform, folder: string): string {
  const executable = join(folder, programOn(platform, "kubectl-leader"));
  run(bunFor(thisPlatform()), [
    "build",
    "dist/kubectl-leader.cjs",
    "--compile",
    "--bytecode",
    "--minify",
    // Most code runs too briefly to repay its compilation, which would take a fifth of a small `ls`.
    "--compile-jit-policy=16",
    // Otherwise files in the user's working folder could set KUBECONFIG, or run code beside their credentials.
    "--no-compile-autoload-dotenv",
    "--no-compile-autoload-bunfig",
    `--target=${platform.bun}`,
    `--compile-executable-path=${bunFor(platform)}`,
    `--outfile=${executable}`,
  ]);
  // Bun signs its arm64 output afresh, but leaves this one with the signature of the bare runtime.
  if (platform.os === "darwin" && platform.arch === "amd64") sign(executable);
  return executable;
}
