import { execFileSync } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Api } from "./api.ts";
import { auditFlags } from "./audit.ts";
import { binaries, DEFAULT_VERSION, minorOf } from "./binaries.ts";
import { Process } from "./process.ts";
import { scratchFolder } from "./scratch.ts";

/** How to reach a control plane. Plain data, so that it can be handed to another process. */
export interface Cluster {
  version: string;
  server: string;
  /** In PEM. */
  ca: string;
  /** An administrator's. With `-2` appended it is that of another, named `second`. */
  token: string;
  /** The folder of its programs, with the kubectl that came with it. */
  bin: string;
  /** A scratch folder that lasts as long as it does. */
  dir: string;
}

export interface ControlPlane {
  cluster: Cluster;
  stopApiServer(): Promise<void>;
  /** Brings it back on the same port, with the same certificate and data. */
  startApiServer(): Promise<void>;
  stop(): Promise<void>;
}

export interface ControlPlaneOptions {
  version?: string;
  /** Added last, so they override the bed's own. */
  apiServerFlags?: string[];
  /** For real nodes: the `kubernetes` Service's address, which must be this network's own. */
  serviceAddress?: string;
}

/** A real etcd and kube-apiserver on loopback, with RBAC on and no controllers. */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  // Another program can take a free port before ours binds it.
  for (let attempt = 1; ; attempt++) {
    try {
      return await start(options);
    } catch (error) {
      if (attempt === 3 || !String(error).includes("address already in use")) throw error;
    }
  }
}

async function start(options: ControlPlaneOptions): Promise<ControlPlane> {
  const { version = DEFAULT_VERSION, apiServerFlags = [], serviceAddress } = options;
  const bin = await binaries(version);
  const [clientPort, peerPort, port] = await freePorts(3);
  const scratch = scratchFolder(join(tmpdir(), "kubectl-leader-bed-"));
  const dir = scratch.path;
  const server = serviceAddress ? `https://${serviceAddress}` : `https://127.0.0.1:${port}`;
  const cluster = { version, server, ca: "", token: randomUUID(), bin, dir };

  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  writeFileSync(join(dir, "accounts.key"), privateKey.export({ type: "sec1", format: "pem" }));
  writeFileSync(
    join(dir, "tokens.csv"),
    `${cluster.token},admin,admin,system:masters\n${cluster.token}-2,second,second,system:masters\n`,
  );
  writeClientCertificate(dir);

  const etcdUrl = `http://127.0.0.1:${clientPort}`;
  const etcd = startEtcd(cluster, etcdUrl, `http://127.0.0.1:${peerPort}`);
  let apiServer: Process | undefined;

  const plane: ControlPlane = {
    cluster,
    async startApiServer() {
      apiServer = new Process([join(bin, "kube-apiserver"), ...flagsFor(cluster, etcdUrl), ...apiServerFlags]).favour();
      await apiServer.until("the API server to be ready", () => {
        if (!etcd.running) throw new Error(`etcd ended:\n${etcd.stderr.slice(-2000)}`);
        return isReady(cluster);
      });
    },
    async stopApiServer() {
      await apiServer?.kill();
    },
    async stop() {
      await Promise.all([apiServer?.kill(), etcd.kill()]);
      scratch.remove();
    },
  };
  try {
    await plane.startApiServer();
  } catch (error) {
    await plane.stop();
    throw error;
  }
  return plane;
}

/** `client.crt` and `client.key`, of an administrator named `certified`. The certificate is its own authority. */
function writeClientCertificate(dir: string): void {
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout client.key -out client.crt";
  execFileSync("openssl", [...request.split(" "), "-subj", "/O=system:masters/CN=certified"], {
    cwd: dir,
    stdio: "pipe",
  });
}

function startEtcd({ bin, dir }: Cluster, clientUrl: string, peerUrl: string): Process {
  return new Process([
    join(bin, "etcd"),
    `--data-dir=${join(dir, "etcd")}`,
    `--listen-client-urls=${clientUrl}`,
    `--advertise-client-urls=${clientUrl}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    "--unsafe-no-fsync",
  ]).favour();
}

function flagsFor({ version, server, dir }: Cluster, etcdUrl: string): string[] {
  const { hostname, port } = new URL(server);
  const withoutNodes = [
    "--service-cluster-ip-range=10.0.0.0/24",
    // Both wait for controllers that do not run here: one for default accounts, one to untaint new Nodes.
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
  ];
  const withNodes = [`--service-cluster-ip-range=${hostname}/24`, "--kubelet-preferred-address-types=InternalIP"];
  return [
    `--etcd-servers=${etcdUrl}`,
    `--bind-address=${hostname}`,
    `--advertise-address=${hostname}`,
    `--secure-port=${port || 443}`,
    `--cert-dir=${dir}`,
    `--token-auth-file=${join(dir, "tokens.csv")}`,
    `--client-ca-file=${join(dir, "client.crt")}`,
    "--authorization-mode=RBAC",
    `--service-account-issuer=${server}`,
    `--service-account-key-file=${join(dir, "accounts.key")}`,
    `--service-account-signing-key-file=${join(dir, "accounts.key")}`,
    // Endpoints may not hold a loopback address, so the server must not try to publish its own.
    "--endpoint-reconciler-type=none",
    // It takes a fifth of the server's time, and an administrator's requests are exempt from it.
    "--enable-priority-and-fairness=false",
    ...(hostname === "127.0.0.1" ? withoutNodes : withNodes),
    ...auditFlags(dir),
    ...(minorOf(version) < 24 ? ["--insecure-port=0"] : []),
  ];
}

async function isReady(cluster: Cluster): Promise<boolean> {
  // The server signs its own certificate, and writes it out together with its CA.
  const certificate = join(cluster.dir, "apiserver.crt");
  if (!existsSync(certificate)) return false;
  cluster.ca = readFileSync(certificate, "utf8");
  const api = new Api(cluster);
  try {
    await api.request("GET", "/readyz");
    await api.request("GET", "/api/v1/namespaces/kube-node-lease");
    return true;
  } catch {
    return false;
  } finally {
    api.close();
  }
}

export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}
