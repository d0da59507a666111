/** `migrate --watch` as a Deployment, with an account of its own. */

import { WATCHER_LABEL } from "../lock/gate.ts";
import { pluginPod } from "./pod.ts";
import { type Needs, rbacManifests } from "./rbac.ts";

const HEALTH_PORT = 8080;

export interface WatcherDeployment {
  name: string;
  namespace: string | undefined;
  isClusterWide: boolean | undefined;
  needs: Needs;
  image: string;
  /** What follows `migrate --watch`. */
  args: string[];
}

export function watcherManifests({ name, namespace, isClusterWide, needs, image, args }: WatcherDeployment): object[] {
  const fromPod = (variable: string, fieldPath: string) => ({ name: variable, valueFrom: { fieldRef: { fieldPath } } });
  const httpGet = { path: "/healthz", port: HEALTH_PORT };
  const container = {
    name: "watcher",
    image,
    args: ["migrate", "--watch", ...args, `--health-port=${HEALTH_PORT}`],
    env: [fromPod("POD_NAMESPACE", "metadata.namespace"), fromPod("POD_NAME", "metadata.name")],
    // It answers once it has listed what it watches.
    startupProbe: { httpGet, periodSeconds: 2, failureThreshold: 90 },
    readinessProbe: { httpGet, timeoutSeconds: 5 },
    livenessProbe: { httpGet, timeoutSeconds: 5, failureThreshold: 6 },
  };
  const labels = { "app.kubernetes.io/name": "kubectl-leader", [WATCHER_LABEL]: name };
  const template = { metadata: { labels }, spec: pluginPod(name, container) };
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } },
    ...rbacManifests({ needs, name, namespace, isClusterWide, account: { name, namespace } }),
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name, namespace, labels },
      spec: { replicas: 1, selector: { matchLabels: labels }, template },
    },
  ];
}
