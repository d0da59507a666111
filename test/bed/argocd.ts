/** Argo CD's controller and repository server as processes, with one Application that prunes and heals itself. */

import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import type { Json } from "./api.ts";
import { argoPrograms } from "./binaries.ts";
import { freePorts } from "./control-plane.ts";
import { Process } from "./process.ts";
import type { Sandbox } from "./sandbox.ts";
import { applyAll } from "./watcher.ts";

const apiVersion = "argoproj.io/v1alpha1";

function definitionOf(kind: string): Json {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: "v1alpha1", served: true, storage: true, schema }];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.argoproj.io` },
    spec: { group: "argoproj.io", scope: "Namespaced", names: { kind, plural }, versions },
  };
}

/** Argo CD's own objects go into `home`, and those of `repository` into `namespace`. */
export async function startArgoCD(home: Sandbox, repository: string, namespace: string) {
  const { argocd, redis } = await argoPrograms();
  await applyAll(home, ["Application", "AppProject"].map(definitionOf));
  await home.kubectl("wait --for=condition=Established crd --all");
  const labels = { "app.kubernetes.io/part-of": "argocd" };
  const server = "https://kubernetes.default.svc";
  const source = { repoURL: `file://${repository}`, path: ".", targetRevision: "HEAD" };
  const syncPolicy = { automated: { prune: true, selfHeal: true } };
  await applyAll(home, [
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "argocd-cm", labels } },
    {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "argocd-secret", labels },
      stringData: { "server.secretkey": "none" },
    },
    {
      apiVersion,
      kind: "AppProject",
      metadata: { name: "default" },
      spec: { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] },
    },
    {
      apiVersion,
      kind: "Application",
      metadata: { name: "op" },
      spec: { project: "default", source, destination: { server, namespace }, syncPolicy },
    },
  ]);

  const [redisPort, repoPort, ...metrics] = await freePorts(4);
  const folder = mkdtempSync(join(home.cluster.dir, "argocd-"));
  const env = { PATH: process.env.PATH, HOME: folder, TMPDIR: folder, KUBECONFIG: home.kubeconfig };
  const settings = { ARGOCD_FAKE_IN_CLUSTER: "true", ARGOCD_GPG_ENABLED: "false", ARGOCD_PLUGINSOCKFILEPATH: folder };
  const start = (name: string, ...flags: string[]) => {
    const argv = [argocd, `--redis=127.0.0.1:${redisPort}`, ...flags];
    return home.adopt(new Process(argv, { env: { ...env, ...settings, ARGOCD_BINARY_NAME: name } }));
  };
  await home
    .adopt(new Process([redis, "--bind", "127.0.0.1", "--port", `${redisPort}`, "--save", ""]))
    .printed(/Ready/);
  const repo = start("argocd-repo-server", "--address=127.0.0.1", `--port=${repoPort}`, `--metrics-port=${metrics[0]}`);
  await repo.printed(/listening on/);
  const controller = start(
    "argocd-application-controller",
    ...[`--repo-server=127.0.0.1:${repoPort}`, `--namespace=${home.namespace}`, `--metrics-port=${metrics[1]}`],
  );
  const status = async () => JSON.parse((await home.kubectl("get applications op -o json")).stdout).status ?? {};
  return {
    status,
    refresh: () => home.kubectl("annotate applications op --overwrite argocd.argoproj.io/refresh=hard"),
    async explain(error: Error): Promise<never> {
      throw new Error(`${error.message}\n${JSON.stringify(await status())}\n${controller.stderr.slice(-3000)}`);
    },
  };
}
