import { once } from "node:events";
import { createReadStream, existsSync, mkdirSync, mkdtempSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { basename, delimiter, join } from "node:path";
import { pipeline } from "node:stream";
import { afterAll, beforeAll, expect, inject } from "vitest";
import project from "../../package.json" with { type: "json" };
import { thisPlatform } from "../../scripts/package/platforms.ts";
import { cached, run } from "../../scripts/package/tools.ts";
import { scratchFolder } from "../bed/scratch.ts";
import { test } from "../e2e/fixture.ts";
import { succeed } from "./succeed.ts";

const KREW = "v0.4.3";
const VERSION = `v${project.version}`;

const scratch = scratchFolder(join(tmpdir(), "kubectl-leader-krew-"));
const out = join(scratch.path, "dist");
const manifest = join(scratch.path, "leader.yaml");
const { bin } = inject("cluster");
const kubectl = join(bin, "kubectl");
let krew: string;

const downloaded: string[] = [];
const releases = createServer(({ url }, response) => {
  downloaded.push(url);
  pipeline(createReadStream(join(out, basename(url))), response, () => {});
});

beforeAll(async () => {
  krew = cached(`krew-${KREW}`, (GOBIN) => {
    const programs = ["krew", "validate-krew-manifest"].map((name) => `sigs.k8s.io/krew/cmd/${name}@${KREW}`);
    run("go", ["install", ...programs], { env: { ...process.env, GOBIN } });
  });
  await once(releases.listen(0, "127.0.0.1"), "listening");
  const repository = `http://127.0.0.1:${releases.address().port}/repository`;
  await succeed(["npx", "tsx", "scripts/package.ts", "--out", out, "--manifest", manifest, "--repository", repository]);
});

afterAll(() => {
  releases.close();
  scratch.remove();
});

/** Installs into an empty KREW_ROOT, and returns an environment whose PATH has that and kubectl, and so no Node. */
async function install() {
  const root = mkdtempSync(join(scratch.path, "krew-"));
  const env = {
    HOME: root,
    KREW_ROOT: root,
    KREW_NO_UPGRADE_CHECK: "1",
    PATH: [join(root, "bin"), bin].join(delimiter),
  };
  const { os, arch } = thisPlatform();
  const archive = join(out, `kubectl-leader_${VERSION}_${os}_${arch}.tar.gz`);
  await succeed([join(krew, "krew"), "install", `--manifest=${manifest}`, `--archive=${archive}`], { env });
  return env;
}

test("krew validates the manifest, and downloads and installs every platform's archive", async () => {
  // The validator calls `kubectl krew` with little else than the PATH.
  const plugins = mkdtempSync(join(scratch.path, "plugins-"));
  const script = `#!/bin/sh\nHOME='${plugins}' KREW_NO_UPGRADE_CHECK=1 exec '${join(krew, "krew")}' "$@"\n`;
  writeFileSync(join(plugins, "kubectl-krew"), script, { mode: 0o755 });
  symlinkSync(kubectl, join(plugins, "kubectl"));
  await succeed([join(krew, "validate-krew-manifest"), "-manifest", manifest], { env: { PATH: plugins } });

  const pairs = ["linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64", "windows_amd64"];
  expect(downloaded).toEqual(
    pairs.map((pair) => `/repository/releases/download/${VERSION}/kubectl-leader_${VERSION}_${pair}.tar.gz`),
  );
});

test("installed by krew, it lists a lock with no Node on the PATH", async ({ bed }) => {
  const env = { ...(await install()), KUBECONFIG: bed.kubeconfig };
  await bed.leader("first", "op");

  expect(env.PATH.split(delimiter).filter((folder) => existsSync(join(folder, "node")))).toEqual([]);
  expect(await succeed([kubectl, "leader", "ls"], { env, cwd: env.HOME })).toMatch(/\bop\b/);
  expect(readdirSync(join(env.KREW_ROOT, "store", "leader", VERSION)).sort()).toEqual([
    "LICENSE",
    "THIRD-PARTY-LICENSES",
    "kubectl-leader",
  ]);
});

test("the executable ignores .env and bunfig.toml in the working folder", async ({ bed, elsewhere }) => {
  const env = await install();
  await bed.leader("first", "ours");
  await elsewhere.leader("first", "theirs");
  const cwd = mkdtempSync(join(scratch.path, "project-"));
  writeFileSync(join(cwd, ".env"), `KUBECONFIG=${elsewhere.kubeconfig}\n`);
  writeFileSync(join(cwd, "bunfig.toml"), 'preload = ["./preload.js"]\n');
  writeFileSync(join(cwd, "preload.js"), 'console.log("preloaded");\n');
  // A variable that is set wins over .env anyway, so the kubeconfig is in its default place.
  mkdirSync(join(env.HOME, ".kube"));
  symlinkSync(bed.kubeconfig, join(env.HOME, ".kube", "config"));

  expect(await succeed([kubectl, "leader", "ls", "-o", "name"], { env, cwd })).toMatch(/^\S*\/ours\n$/);
});

test("the executable does not end before a slow reader has all its output", async ({ bed }) => {
  const env = { ...(await install()), KUBECONFIG: bed.kubeconfig };
  for (let index = 0; index < 40; index++) await bed.locks.lease(`op-${index}`, { holder: "x".repeat(4000) });
  const output = await succeed(["/bin/sh", "-c", "kubectl leader ls -o json | (/bin/sleep 3; /bin/cat)"], { env });
  expect(JSON.parse(output).items).toHaveLength(40);
});
