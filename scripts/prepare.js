// npm runs this before it packs, and when it installs from git. Plain JavaScript, since no tool may be there yet.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";

const run = (command) => execSync(command, { stdio: ["ignore", process.stderr, process.stderr] });

// In a global install from git, npm passes --global on to the clone's own install, which then brings no build tools.
if (!existsSync("node_modules/esbuild")) run("npm ci --global=false --ignore-scripts --include=dev");
run("npm run --global=false --silent build");
