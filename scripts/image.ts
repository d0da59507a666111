// Builds the Containerfile for this machine's processor, and runs the image once.
import { spawnSync } from "node:child_process";
import { Command } from "commander";
import { PLATFORMS, thisPlatform } from "./package/platforms.ts";
import { writeUnpacked } from "./package/unpacked.ts";

const program = new Command("npm run image --")
  .argument("[tag]", "the image's name", "kubectl-leader:dev")
  .option("--engine <program>", "docker, or one that takes the same commands", "docker")
  .parse();
const [tag] = program.processedArgs;
const { engine } = program.opts<{ engine: string }>();
const run = (...args: string[]) => {
  const { status, error } = spawnSync(engine, args, { stdio: "inherit", timeout: 30 * 60_000 });
  if (status !== 0) program.error(`error: ${engine} ${args[0]} failed: ${error?.message ?? `exit code ${status}`}`);
};

const { arch } = thisPlatform();
writeUnpacked(
  PLATFORMS.find((it) => it.os === "linux" && it.arch === arch),
  "dist",
);
run("build", "--file=Containerfile", `--build-arg=TARGETARCH=${arch}`, `--tag=${tag}`, ".");
// As the watcher's Pod would run it.
run("run", "--rm", "--read-only", "--network=none", "--cap-drop=ALL", tag, "version");
