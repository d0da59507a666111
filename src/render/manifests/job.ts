/** A migration that runs in the cluster, with an account of its own. */

import { rbacManifests } from "./rbac.ts";

export const HOOKS = ["helm", "argocd"] as const;

type Annotations = Record<"rights" | "before" | "after", Record<string, string>>;

/** A rollback runs the hooks of the revision that it goes to, and must hand over as the upgrade to that one did. */
const helm = (when: "pre" | "post", weight: number) => ({
  "helm.sh/hook": `${when}-upgrade,${when}-rollback`,
  "helm.sh/hook-weight": `${weight}`,
  "helm.sh/hook-delete-policy": "before-hook-creation",
});
const argo = (hook: string, wave: number) => ({
  "argocd.argoproj.io/hook": hook,
  "argocd.argoproj.io/sync-wave": `${wave}`,
  "argocd.argoproj.io/hook-delete-policy": "BeforeHookCreation",
});

/** Argo CD's PostSync would never start if the Pods need the lock to be Ready, so its second Job runs beside them. */
const ANNOTATIONS: Record<(typeof HOOKS)[number], Annotations> = {
  helm: { rights: helm("pre", -1), before: helm("pre", 0), after: helm("post", 0) },
  argocd: { rights: argo("PreSync", -1), before: argo("PreSync", 0), after: argo("Sync", 0) },
};

export interface MigrationJob {
  name: string;
  namespace: string | undefined;
  toNamespace: string | undefined;
  /** `gate` for the form that takes workloads. */
  purpose: "migrate" | "gate";
  image: string;
  /** Of the plugin, which is the image's entry point. */
  args: string[];
  hooks: (typeof HOOKS)[number] | undefined;
}

export function jobManifests(migration: MigrationJob): object[] {
  const { name, namespace, toNamespace, args, hooks, purpose } = migration;
  const phases = hooks && ANNOTATIONS[hooks];
  const annotations = phases?.rights;
  const rights = [...new Set([namespace, toNamespace ?? namespace])].flatMap((where) =>
    rbacManifests({ purpose, name, namespace: where, account: { name, namespace }, annotations }),
  );
  const jobs = phases
    ? [
        job(migration, `${name}-reserve`, [...args, "--reserve-only"], phases.before),
        job(migration, name, args, phases.after),
      ]
    : [job(migration, name, args)];
  return [{ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace, annotations } }, ...rights, ...jobs];
}

function job(migration: MigrationJob, name: string, args: string[], annotations?: Record<string, string>): object {
  const container = {
    name: "migrate",
    image: migration.image,
    args,
    resources: { requests: { cpu: "50m", memory: "128Mi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  };
  const pod = {
    serviceAccountName: migration.name,
    restartPolicy: "Never",
    // The image names its user. OpenShift would reject a `runAsUser` outside the namespace's range.
    securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
    containers: [container],
  };
  // A run that was killed or timed out is resumed. One that was refused, or went back, would only do so again.
  // The schema of 1.25 demands `onPodConditions`.
  const podFailurePolicy = {
    rules: [{ action: "FailJob", onExitCodes: { operator: "In", values: [1, 3] }, onPodConditions: [] }],
  };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, namespace: migration.namespace, annotations },
    spec: { backoffLimit: 3, podFailurePolicy, template: { spec: pod } },
  };
}
