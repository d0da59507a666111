import type { Json } from "../api.ts";
import { type Timings, USUAL } from "../elector.ts";
import { SHELL_IMAGE } from "./images.ts";
import { PROGRAMS } from "./layout.ts";

export const ACCOUNT = "op";
const PROBE_PORT = 8080;

export interface NodeApp {
  kind?: "Deployment" | "StatefulSet" | "DaemonSet";
  name?: string;
  version: string;
  lock: string;
  /** Of the lock, if it is not the Pod's. */
  namespace?: string;
  replicas?: number;
  timings?: Timings;
  /** Infinite for a Pod that never becomes Ready. */
  readyAfterSeconds?: number;
  readyWhenLeading?: boolean;
  /** For how long its container runs before it competes or is Ready. */
  startSeconds?: number;
  /** It is never Ready, and exits this long after it has begun to lead. */
  crashAfterSeconds?: number;
  /** The main container runs this instead of an elector, or has an image that does not exist. */
  script?: string;
  hasBadImage?: boolean;
  /** The main container runs this first, and exits if it fails. */
  precondition?: string;
  /** The name of its lock is the key `lock` of this ConfigMap. */
  lockFrom?: string;
  /** An init container takes this Lease, and ends. */
  mutex?: string;
  /** A container with no elector ignores SIGTERM for this long. */
  lingerSeconds?: number;
  /** Of the workload. */
  labels?: Record<string, string>;
  /** How long the elector works on in a terminating Pod. */
  stopDelaySeconds?: number;
  /** Every run of the container but the first idles, and says nothing of an election. */
  idlesAfterRestart?: boolean;
  /** Runs the elector as a native sidecar, beside a container that idles. */
  asSidecar?: boolean;
  /** A static Pod has no service account, and any other Pod's token ends with its deletion. */
  asAdministrator?: boolean;
  /** Further containers, each with a judge of its own. A shell expands `identity`. One that `releases` does so on exit. */
  sidecars?: { name: string; lock: string; identity?: string; releases?: boolean; stopDelaySeconds?: number }[];
  /** Further fields of the Pod's spec, and of the Deployment's. */
  pod?: Json;
  strategy?: Json;
  updateStrategy?: Json;
}

/** What the restricted Pod Security level asks for. */
const RESTRICTED = {
  runAsNonRoot: true,
  runAsUser: 1000,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};

export function podSpecOf(app: NodeApp): Json {
  const { version, lock, namespace = "$POD_NAMESPACE", timings = USUAL, readyAfterSeconds, stopDelaySeconds } = app;
  const elector = [
    `exec ${PROGRAMS}/kube-controller-manager --controllers=ttl --secure-port=0`,
    app.asAdministrator ? `--kubeconfig=${PROGRAMS}/kubeconfig` : "",
    `--leader-elect-resource-namespace=${namespace} --leader-elect-resource-name=${app.lockFrom ? "$LOCK" : lock}`,
    `--leader-elect-lease-duration=${timings.leaseSeconds}s --leader-elect-renew-deadline=${timings.renewSeconds}s`,
    `--leader-elect-retry-period=${timings.retrySeconds}s`,
  ].join(" ");
  const listens = Number.isFinite(readyAfterSeconds) ? `httpd -p ${PROBE_PORT};` : "";
  const onLeading = (action: string) =>
    `test -e /state/log || mkfifo /state/log; while read -r line; do echo "$line"; case "$line" in *"acquired lease"*) ${action};; esac; done </state/log &`;
  const reacts = app.crashAfterSeconds
    ? `(sleep ${app.crashAfterSeconds}; kill 1) & :`
    : app.readyWhenLeading && `httpd -p ${PROBE_PORT}`;
  const warmsUp = app.startSeconds ? `sleep ${app.startSeconds}; httpd -p ${PROBE_PORT};` : "";
  const start =
    app.script ?? (reacts ? `${onLeading(reacts)} ${elector} 2>/state/log` : `${warmsUp} ${listens} ${elector}`);
  const hasState = app.idlesAfterRestart || reacts || app.mutex;
  const volumeMounts = hasState ? [{ name: "state", mountPath: "/state" }] : undefined;
  const lockName = app.lockFrom
    ? [{ name: "LOCK", valueFrom: { configMapKeyRef: { name: app.lockFrom, key: "lock" } } }]
    : [];
  const idles = app.idlesAfterRestart ? "test -e /state/ran && exec sleep 999999; >/state/ran;" : "";
  const checks = app.precondition ? `${app.precondition} || exit 1;` : "";
  const fromField = (name: string, fieldPath: string) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  const environment = (value: string) => [
    { name: "CONTAINER", value },
    fromField("POD_UID", "metadata.uid"),
    fromField("POD_NAMESPACE", "metadata.namespace"),
  ];
  const shell = (name: string, script: string) => ({
    name,
    image: SHELL_IMAGE,
    command: ["sh", "-c", script],
    securityContext: RESTRICTED,
  });
  const main = {
    ...shell("main", `echo version ${version}; ${idles} ${checks} ${start}`),
    ...(app.hasBadImage && { image: "bed.invalid/missing:1", imagePullPolicy: "Never" }),
    volumeMounts,
    env: [...environment("main"), ...lockName],
    readinessProbe: (readyAfterSeconds || reacts || app.startSeconds) && {
      tcpSocket: { port: PROBE_PORT },
      initialDelaySeconds: listens ? readyAfterSeconds : 0,
      periodSeconds: 1,
    },
    lifecycle: stopDelaySeconds && { preStop: { sleep: { seconds: stopDelaySeconds } } },
  };
  const flags = `--lease=${timings.leaseSeconds}s --renew=${timings.renewSeconds}s --retry=${timings.retrySeconds}s`;
  const sidecars = (app.sidecars ?? []).map(
    ({ name, lock, identity = "$HOSTNAME", releases = false, stopDelaySeconds }) => {
      const script = `exec ${PROGRAMS}/client-go --lock=${lock} --identity=${identity} --release=${releases} ${flags}`;
      const lifecycle = stopDelaySeconds && { preStop: { sleep: { seconds: stopDelaySeconds } } };
      return { ...shell(name, `echo version ${version}; ${script}`), env: environment(name), lifecycle };
    },
  );
  const takesMutex = `${onLeading("kill 1")} exec ${PROGRAMS}/client-go --lock=${app.mutex} --identity=$HOSTNAME --release=false ${flags} >/state/log 2>&1`;
  const initContainers = app.mutex && [{ ...shell("init", takesMutex), env: environment("init"), volumeMounts }];
  const lingering = app.lingerSeconds ? [shell("lingers", "trap '' TERM; sleep 999999")] : [];
  const containers = app.asSidecar
    ? {
        initContainers: [{ ...main, restartPolicy: "Always" }],
        containers: [shell("idle", "trap exit TERM; sleep 999999 & wait")],
      }
    : { initContainers, containers: [main, ...sidecars, ...lingering] };
  return {
    dnsPolicy: "Default",
    terminationGracePeriodSeconds: app.lingerSeconds,
    volumes: hasState ? [{ name: "state", emptyDir: {} }] : undefined,
    serviceAccountName: app.asAdministrator ? undefined : ACCOUNT,
    ...containers,
    ...app.pod,
  };
}

/** By default the Deployment `op`. */
export function workloadOf(app: NodeApp): Json {
  const { kind = "Deployment", name = "op", version, replicas = 2, strategy, updateStrategy, labels } = app;
  const template = { metadata: { labels: { app: name, version } }, spec: podSpecOf(app) };
  const selector = { matchLabels: { app: name } };
  const spec = { replicas: kind === "DaemonSet" ? undefined : replicas, strategy, updateStrategy, selector, template };
  return { apiVersion: "apps/v1", kind, metadata: { name, labels }, spec };
}
