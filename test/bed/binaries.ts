import { existsSync, mkdirSync, renameSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { Process } from "./process.ts";
import { scratchFolder } from "./scratch.ts";

export const DEFAULT_VERSION = "1.34.3";
/** Its electors take ConfigMap, Endpoints and pair locks, and go by their own lease duration. */
export const OLD_VERSION = "1.20.3";

const PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"];
const INSTALLERS = ["micromamba", "mamba", "conda"];
const INSTALL_TIMEOUT_MS = 15 * 60_000;

export const minorOf = (version: string): number => Number(version.split(".")[1]);

/** The folder with etcd and the Kubernetes programs of one version, installed on first use. */
export async function binaries(version = DEFAULT_VERSION): Promise<string> {
  const given = process.env.KUBECTL_LEADER_TEST_BINARIES;
  if (given) return givenFolder(resolve(given, version));

  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubectl-leader", "test-bed");
  const folder = join(cache, version);
  if (!existsSync(folder)) await install(version, cache, folder);
  return folder;
}

function givenFolder(folder: string): string {
  const missing = PROGRAMS.filter((program) => !existsSync(join(folder, program)));
  if (missing.length > 0) throw new Error(`KUBECTL_LEADER_TEST_BINARIES: ${folder} lacks ${missing.join(", ")}`);
  return folder;
}

async function install(version: string, cache: string, folder: string): Promise<void> {
  const path = (process.env.PATH ?? "").split(delimiter);
  const installer = INSTALLERS.find((name) => path.some((entry) => existsSync(join(entry, name))));
  if (!installer) {
    throw new Error(
      `the test bed needs Kubernetes ${version}. Install micromamba, mamba or conda, and it will fetch it; ` +
        `or put ${PROGRAMS.join(", ")} in DIR/${version}/ and set KUBECTL_LEADER_TEST_BINARIES=DIR`,
    );
  }
  console.error(`Installing etcd and Kubernetes ${version} into ${folder} with ${installer} (once)`);
  mkdirSync(cache, { recursive: true });
  const scratch = scratchFolder(join(cache, "installing-"));
  try {
    const prefix = join(scratch.path, "env");
    const create = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel=conda-forge"];
    const packages = ["etcd", `kubernetes-server=${version}`, `kubernetes-client=${version}`];
    const run = new Process([installer, ...create, ...packages], { env: process.env });
    const { code, stdout, stderr } = await run.finished(INSTALL_TIMEOUT_MS);
    if (code !== 0) throw new Error(`${installer} could not install Kubernetes ${version}:\n${stdout}${stderr}`);
    // The programs are self-contained, so they can move. One rename publishes them: nobody sees half an
    // install, and of two that race, the loser finds the winner's.
    renameSync(join(prefix, "bin"), folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    scratch.remove();
  }
}
