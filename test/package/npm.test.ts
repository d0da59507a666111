import { cpSync, existsSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect } from "vitest";
import { scratchFolder } from "../bed/scratch.ts";
import { test } from "../e2e/fixture.ts";
import { succeed } from "./succeed.ts";

const scratch = scratchFolder(join(tmpdir(), "kubectl-leader-npm-"));
/** A fresh clone, as it would be if the working tree were committed. */
const clone = join(scratch.path, "clone");

beforeAll(async () => {
  const files = await succeed(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const file of files.split("\0").filter(existsSync)) cpSync(file, join(clone, file));
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "--message=Test"]]) {
    await succeed(["git", ...args], { cwd: clone, env: { PATH: process.env.PATH } });
  }
});

afterAll(() => scratch.remove());

async function expectInstalls(bed, ...source: string[]) {
  const prefix = mkdtempSync(join(scratch.path, "prefix-"));
  await succeed(["npm", "install", "--global", `--prefix=${prefix}`, "--prefer-offline", ...source], { cwd: prefix });
  await bed.leader("first", "op");

  const PATH = [join(prefix, "bin"), bed.cluster.bin, dirname(process.execPath)].join(delimiter);
  const options = { cwd: prefix, env: { HOME: prefix, PATH, KUBECONFIG: bed.kubeconfig } };
  expect(await succeed(["kubectl", "leader", "ls"], options)).toMatch(/\bop\b/);
  expect(await succeed(["kubectl", "__complete", "leader", "release", ""], options)).toMatch(/\bop\b/);
}

describe.concurrent("the npm package lists and completes a lock from another folder", () => {
  test("installed from npm pack", async ({ bed }) => {
    const tarball = await succeed(["npm", "pack", "--silent", `--pack-destination=${scratch.path}`], { cwd: clone });
    await expectInstalls(bed, join(scratch.path, tarball.trim()));
  });

  test("installed from a git URL", async ({ bed }) => {
    await expectInstalls(bed, "--install-links", `git+file://${clone}`);
  });
});
