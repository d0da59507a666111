import { existsSync, mkdirSync, renameSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { Process } from "./process.ts";
import { scratchFolder } from "./scratch.ts";

export const DEFAULT_VERSION = "1.34.3";
/** Its electors take ConfigMap, Endpoints and pair locks, and go by their own lease duration. */
export const OLD_VERSION = "1.20.3";
const HELM_VERSION = "4.2.0";
const ARGOCD_VERSION = "3.1.9";

const PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"];
const INSTALLERS = ["micromamba", "mamba", "conda"];
const INSTALL_TIMEOUT_MS = 15 * 60_000;

export const minorOf = (version: string): number => Number(version.split(".")[1]);

/** Where the bed keeps what it installs. */
export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubectl-leader", "test-bed");

interface Tools {
  /** Of their folder, in the cache or in KUBECTL_LEADER_TEST_BINARIES. */
  name: string;
  programs: string[];
  /** On conda-forge. */
  packages: string[];
}

/** The folder with etcd and the Kubernetes programs of one version, installed on first use. */
export function binaries(version = DEFAULT_VERSION): Promise<string> {
  const packages = ["etcd", `kubernetes-server=${version}`, `kubernetes-client=${version}`];
  return folderOf({ name: version, programs: PROGRAMS, packages });
}

/** The path of `helm`, installed on first use. */
export async function helmBinary(): Promise<string> {
  const packages = [`kubernetes-helm=${HELM_VERSION}`];
  return join(await folderOf({ name: `helm-${HELM_VERSION}`, programs: ["helm"], packages }), "helm");
}

/** Argo CD's one program is each of its servers too. Both are installed on first use. */
export async function argoPrograms(): Promise<{ argocd: string; redis: string }> {
  const [programs, packages] = [
    ["argocd", "redis-server"],
    [`argocd-cli=${ARGOCD_VERSION}`, "redis-server"],
  ];
  const folder = await folderOf({ name: `argocd-${ARGOCD_VERSION}`, programs, packages });
  return { argocd: join(folder, "argocd"), redis: join(folder, "redis-server") };
}

async function folderOf(tools: Tools): Promise<string> {
  const given = process.env.KUBECTL_LEADER_TEST_BINARIES;
  if (given) return givenFolder(resolve(given, tools.name), tools);

  const folder = join(CACHE, tools.name);
  if (!existsSync(folder)) await install(tools, folder);
  return folder;
}

function givenFolder(folder: string, { programs }: Tools): string {
  const missing = programs.filter((program) => !existsSync(join(folder, program)));
  if (missing.length > 0) throw new Error(`KUBECTL_LEADER_TEST_BINARIES: ${folder} lacks ${missing.join(", ")}`);
  return folder;
}

async function install({ name, programs, packages }: Tools, folder: string): Promise<void> {
  const wanted = packages.join(", ");
  const path = (process.env.PATH ?? "").split(delimiter);
  const installer = INSTALLERS.find((name) => path.some((entry) => existsSync(join(entry, name))));
  if (!installer) {
    throw new Error(
      `the test bed needs ${wanted}. Install micromamba, mamba or conda, and it will fetch it; ` +
        `or put ${programs.join(", ")} in DIR/${name}/ and set KUBECTL_LEADER_TEST_BINARIES=DIR`,
    );
  }
  console.error(`Installing ${wanted} into ${folder} with ${installer} (once)`);
  mkdirSync(CACHE, { recursive: true });
  const scratch = scratchFolder(join(CACHE, "installing-"));
  try {
    const prefix = join(scratch.path, "env");
    const create = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel=conda-forge"];
    const run = new Process([installer, ...create, ...packages], { env: process.env });
    const { code, stdout, stderr } = await run.finished(INSTALL_TIMEOUT_MS);
    if (code !== 0) throw new Error(`${installer} could not install ${wanted}:\n${stdout}${stderr}`);
    // The programs are self-contained, so they can move. One rename publishes them: nobody sees half an
    // install, and of two that race, the loser finds the winner's.
    renameSync(join(prefix, "bin"), folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    scratch.remove();
  }
}
