/** Each elector as a program for the stand-in kubelet. It takes the lock's name, and optionally its three timings. */

import type { Program } from "../bed/rollouts/programs.ts";
import { BUILT, SOURCES } from "./build.ts";

/** About half the usual 15 s, 10 s and 2 s. Python allows no shorter retry period. */
export const LEASE_SECONDS = 8;
const TIMINGS = [`${LEASE_SECONDS}`, "5", "1"];

export interface Library {
  /** Its row in the matrix. */
  title: string;
  image: string;
  style: "lease" | "configmap" | "for-life";
  /** It times a holder by its own lease duration, whatever the record says. */
  hasOwnDuration?: boolean;
  argv(lock: string, timings: string[]): string[];
}

/** operator-lib learns its namespace only from the service account's folder, so its process gets one of its own. */
const WITH_NAMESPACE_FILE = [
  ...["unshare", "--mount", "/bin/sh", "-c"],
  `account=/var/run/secrets/kubernetes.io/serviceaccount
   mount -t tmpfs tmpfs /var/run && mkdir -p $account && echo "$POD_NAMESPACE" > $account/namespace && exec "$@"`,
  "sh",
];

const go =
  (program: string, ...flags: string[]): Library["argv"] =>
  (lock, [lease, renew, retry]) => [
    `${BUILT}go/${program}`,
    ...[`--lock=${lock}`, `--lease=${lease}s`, `--renew=${renew}s`, `--retry=${retry}s`, ...flags],
  ];

function onBothKinds(title: string, image: string, command: string[], hasOwnDuration = false): Library[] {
  return (["Lease", "ConfigMap"] as const).map((kind) => {
    const style = kind === "Lease" ? "lease" : "configmap";
    const argv: Library["argv"] = (lock, timings) => [...command, style, lock, ...timings];
    return { title: `${title}, ${kind}`, image: `${image}-${style}`, style, hasOwnDuration, argv };
  });
}

// These flags save processor time at the start, which the other electors need.
const JAVA = [
  "java",
  "-XX:TieredStopAtLevel=1",
  "-XX:+UseSerialGC",
  "-cp",
  `${BUILT}java/classes:${BUILT}java/dependency/*`,
];

export const LIBRARIES: Library[] = [
  {
    title: "operator-lib",
    image: "operator-lib",
    style: "for-life",
    argv: (lock) => [...WITH_NAMESPACE_FILE, `${BUILT}go/operator-lib`, `--lock=${lock}`],
  },
  { title: "controller-runtime", image: "controller-runtime", style: "lease", argv: go("controller-runtime") },
  {
    title: "controller-runtime, releasing",
    image: "controller-runtime-releasing",
    style: "lease",
    argv: go("controller-runtime", "--release-on-cancel"),
  },
  { title: "client-go, releasing", image: "client-go", style: "lease", argv: go("client-go") },
  ...onBothKinds("fabric8", "fabric8", [...JAVA, "Fabric8Elector"]),
  ...onBothKinds("Java client", "java", [...JAVA, "OfficialElector"], true),
  ...onBothKinds("Python client", "python", [`${BUILT}python/bin/python`, `${SOURCES}python/elector.py`], true),
];

export const PROGRAMS: Record<string, Program> = Object.fromEntries(
  LIBRARIES.map(({ image, argv }): [string, Program] => [
    image,
    ({ args: [lock = "", ...timings] }) => ({
      argv: argv(lock, timings.length > 0 ? timings : TIMINGS),
      signs: { starts: /^started leading$/, stops: /^stopped leading$/ },
    }),
  ]),
);
