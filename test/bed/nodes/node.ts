/** One containerd and one kubelet, as root of a user namespace. */

import { execFileSync } from "node:child_process";
import { chownSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Cluster } from "../control-plane.ts";
import { GO_SETTINGS, Process } from "../process.ts";
import { SANDBOX_IMAGE } from "./images.ts";
import { FIRST_ID, folderOf, inNamespaces, type NODES, PROGRAMS } from "./layout.ts";

/** What the nodes share. `programs` also holds an administrator's `kubeconfig`. */
export interface Supplies {
  runtime: string;
  programs: string;
  images: string[];
}

type Node = (typeof NODES)[number];

export async function startNode(cluster: Cluster, node: Node, supplies: Supplies): Promise<Process[]> {
  const { runtime, programs, images } = supplies;
  const folder = folderOf(cluster, node.name);
  const socket = `/run/${node.name}.sock`;
  for (const name of ["", "cni", "static", "logs"]) {
    mkdirSync(join(folder, name));
    chownSync(join(folder, name), FIRST_ID, FIRST_ID);
  }
  const write = (name: string, content: string | object) => {
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content));
    return join(folder, name);
  };
  const PATH = [join(runtime, "usr/bin"), join(runtime, "usr/sbin"), "/usr/sbin:/usr/bin:/sbin:/bin"].join(":");
  const start = (...argv: string[]) => new Process(inNamespaces(argv), { env: { ...GO_SETTINGS, PATH } });

  const spec = JSON.parse(String(execFileSync(join(runtime, "usr/bin/ctr"), ["oci", "spec"])));
  spec.mounts = [
    ...spec.mounts.filter(({ destination }) => destination !== "/run"),
    { destination: PROGRAMS, type: "bind", source: programs, options: ["rbind", "ro"] },
  ];
  write("spec.json", spec);
  write("cni/bridge.conflist", networkOf(node));
  const config = write("containerd.toml", containerdConfig(node, folder, socket, runtime));
  // hostNetwork Pods inherit the hostname of containerd.
  const containerd = start(
    "unshare",
    "-u",
    "sh",
    "-c",
    'hostname "$0" && exec containerd --config "$1"',
    node.name,
    config,
  );
  await containerd.printed(/containerd successfully booted/);
  for (const image of images) {
    const words = ["-a", socket, "-n", "k8s.io", "images", "import", "--snapshotter=native", image];
    const { code, stderr } = await start("ctr", ...words).finished();
    if (code !== 0) throw new Error(`cannot import ${image}: ${stderr}`);
  }
  const kubelet = start(
    join(programs, "kubelet"),
    `--config=${write("kubelet.json", kubeletConfig(node, folder, socket))}`,
    `--kubeconfig=${join(programs, "kubeconfig")}`,
    `--root-dir=/var/lib/${node.name}/kubelet`,
    `--cert-dir=/var/lib/${node.name}/pki`,
    `--hostname-override=${node.name}`,
    `--node-ip=${node.address}`,
  );
  return [kubelet, containerd];
}

function networkOf({ name, podNetwork }: Node): object {
  const ipam = { type: "host-local", subnet: podNetwork };
  return { cniVersion: "0.4.0", name, plugins: [{ type: "bridge", bridge: name, isDefaultGateway: true, ipam }] };
}

function containerdConfig({ name }: Node, folder: string, socket: string, runtime: string): string {
  const cri = 'plugins."io.containerd.grpc.v1.cri"';
  return `version = 2
root = "/var/lib/${name}/containerd"
state = "/run/${name}"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.monitor.v1.cgroups"]
[grpc]
address = "${socket}"
[${cri}]
sandbox_image = "${SANDBOX_IMAGE}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
disable_hugetlb_controller = true
[${cri}.containerd]
snapshotter = "native"
[${cri}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "${join(folder, "spec.json")}"
[${cri}.cni]
bin_dir = "${join(runtime, "usr/lib/cni")}"
conf_dir = "${join(folder, "cni")}"
`;
}

function kubeletConfig({ name, address }: Node, folder: string, socket: string): object {
  return {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    featureGates: { KubeletInUserNamespace: true },
    containerRuntimeEndpoint: `unix://${socket}`,
    address,
    healthzPort: 0,
    // Nothing but the bed can reach this network.
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: "AlwaysAllow" },
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    failSwapOn: false,
    localStorageCapacityIsolation: false,
    makeIPTablesUtilChains: false,
    resolvConf: "",
    podLogsDir: join(folder, "logs"),
    staticPodPath: join(folder, "static"),
    volumePluginDir: `/var/lib/${name}/volumes`,
    // A heartbeat every 3 s, so that a lost node shows in 20.
    nodeLeaseDurationSeconds: 12,
    // The machine's own disk is none of its business.
    evictionHard: {},
    imageGCHighThresholdPercent: 100,
  };
}
