import type { Json } from "../api.ts";
import { READY_WHEN_LEADING } from "./container.ts";
import { START_DELAY_ANNOTATION } from "./kubelet.ts";

export interface App {
  kind?: "Deployment" | "StatefulSet" | "DaemonSet";
  name?: string;
  /** The tag of every image. The judge knows a leader as `VERSION/POD`. */
  version: string;
  /** What the container `main` runs, like `elector op --style configmap`, or what each named container runs. */
  runs: string | Record<string, string>;
  replicas?: number;
  readyWhenLeading?: boolean;
  readyAfterSeconds?: number;
  startDelaySeconds?: number;
  /** How long the processes work on in a terminating Pod. */
  stopDelaySeconds?: number;
  /** Its processes call the server as this service account, with a token that names their Pod. */
  account?: string;
  /** That token is for this audience, and not for the API server. */
  audience?: string;
}

const fromField = (name: string, fieldPath: string) => ({ name, valueFrom: { fieldRef: { fieldPath } } });

/** What the ServiceAccount admission plugin would add, which is off on this plane. */
const asAccount = ({ account: serviceAccountName, audience }: App) => ({
  serviceAccountName,
  volumes: [{ name: "token", projected: { sources: [{ serviceAccountToken: { path: "token", audience } }] } }],
});

/** A workload with Kubernetes' default update strategy. */
export function manifestOf(app: App): Json {
  const { kind = "Deployment", name = "op", version, runs, replicas = 2, startDelaySeconds = 0 } = app;
  const containers = Object.entries(typeof runs === "string" ? { main: runs } : runs).map(([container, line]) => {
    const [program, ...args] = line.split(" ");
    return {
      name: container,
      image: `${program}:${version}`,
      args,
      env: [fromField("POD_NAME", "metadata.name"), fromField("POD_NAMESPACE", "metadata.namespace")],
      readinessProbe: app.readyWhenLeading
        ? READY_WHEN_LEADING
        : { exec: { command: ["true"] }, initialDelaySeconds: app.readyAfterSeconds },
      lifecycle: app.stopDelaySeconds
        ? { preStop: { exec: { command: ["sleep", `${app.stopDelaySeconds}`] } } }
        : undefined,
    };
  });
  const labels = { app: name };
  const annotations = { [START_DELAY_ANNOTATION]: String(startDelaySeconds) };
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name },
    spec: {
      replicas: kind === "DaemonSet" ? undefined : replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations }, spec: { containers, ...(app.account && asAccount(app)) } },
    },
  };
}
