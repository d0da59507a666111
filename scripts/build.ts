import { build } from "esbuild";

await build({
  entryPoints: ["src/main.ts"],
  outfile: "dist/kubectl-leader.cjs",
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  logLevel: "warning",
});
