/**
 * `tsx within.ts COMMAND...` runs a command in a network of its own, beside the namespaces that real nodes need. So the
 * nodes change no mount, cgroup or address of the machine, and end with the command.
 */

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { resolve } from "node:path";
import { buildGoElectors } from "../../electors/build.ts";
import { binaries, helmBinary } from "../binaries.ts";
import { busyboxIn, hasApt, runtimeFolder } from "../debian.ts";
import { Process } from "../process.ts";
import { until } from "../wait.ts";
import { FIRST_ID, INIT_VARIABLE, inNamespaces, NODES, SERVICE_ADDRESS } from "./layout.ts";

const UNSHARE = ["unshare", "-Umnpf", "--mount-proc", "--kill-child"];

function obstacle(): string | undefined {
  if (process.platform !== "linux") return "they need Linux";
  if (process.getuid() !== 0) return "they need root, to map 65,536 user ids";
  if (!hasApt()) return "they need Debian's apt-get, for containerd and runc";
  const { status, stderr, error } = spawnSync(UNSHARE[0], [...UNSHARE.slice(1), "true"], { encoding: "utf8" });
  return status === 0 ? undefined : `they need namespaces of their own: ${error?.message ?? stderr.trim()}`;
}

const ofMachine = () => JSON.stringify([readFileSync("/proc/self/mounts", "utf8"), networkInterfaces()]);

function processesIn(network: string): string[] {
  return readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readlinkSync(`/proc/${pid}/ns/net`) === network;
    } catch {
      return false;
    }
  });
}

async function within(command: string[]): Promise<number> {
  // Inside there is no way out.
  await binaries();
  await helmBinary();
  await buildGoElectors();
  const ip = `${busyboxIn(runtimeFolder())} ip`;
  const executable = resolve("dist/bin/kubectl-leader");
  const before = ofMachine();

  // The first process of a namespace must reap its orphans, which a shell does while it waits.
  const holder = new Process([...UNSHARE, "/bin/sh", "-c", "echo started; sleep infinity & wait"]);
  await holder.printed(/started/);
  const init = String(execFileSync("ps", ["-o", "pid=", "--ppid", `${holder.pid}`])).trim();
  const network = readlinkSync(`/proc/${init}/ns/net`);
  for (const map of ["uid_map", "gid_map"]) writeFileSync(`/proc/${init}/${map}`, `0 ${FIRST_ID} 65536`);
  const mounts = ["/run", "/var/log", "/var/lib"].map((folder) => `mount -t tmpfs tmpfs ${folder}`);
  const [nsenter, ...words] = inNamespaces(["sh", "-ec", [...mounts, "mount --make-rshared /"].join("; ")], init);
  execFileSync(nsenter, words);
  const addresses = [SERVICE_ADDRESS, ...NODES.map(({ address }) => address)].map(
    (it) => `${ip} addr add ${it}/32 dev lo`,
  );
  execFileSync("nsenter", ["-t", init, "-n", "sh", "-ec", [`${ip} link set lo up`, ...addresses].join("; ")]);

  const env = { KUBECTL_LEADER_TEST_PLUGIN: executable, ...process.env, [INIT_VARIABLE]: init };
  const [code] = await once(spawn("nsenter", ["-t", init, "-n", ...command], { env, stdio: "inherit" }), "exit");
  await holder.kill();
  await until("every process of the nodes to end", () => processesIn(network).length === 0);
  if (ofMachine() !== before) throw new Error("the machine's mounts or addresses have changed");
  return code ?? 1;
}

const why = obstacle();
if (why) console.error(`Real nodes cannot run here: ${why}.`);
process.exit(why ? 1 : await within(process.argv.slice(2)));
