/** Accounts with the roles that `manifests` prints. */

import { loadAll } from "js-yaml";
import { writeKubeconfig } from "../bed/access.ts";
import { pathOf } from "../bed/api.ts";
import { until } from "../bed/wait.ts";
import { exits } from "./checks.ts";

export async function printed(bed, args) {
  const run = await bed.run(`manifests ${args}`);
  exits(0, run);
  return loadAll(run.stdout);
}

/** Applies these objects, and returns options for a run as the service account `name`. */
export async function runningAs(bed, name, objects) {
  exits(0, await bed.kubectl("apply -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items: objects })));
  const account = { kind: "ServiceAccount", metadata: { namespace: bed.namespace, name } };
  const { status } = await bed.api.request("POST", `${pathOf(account)}/token`, { spec: {} });
  const user = `system:serviceaccount:${bed.namespace}:${name}`;
  for (const { metadata } of objects.filter(({ kind }) => kind.endsWith("Binding"))) {
    const resourceAttributes = { namespace: metadata.namespace ?? bed.namespace, verb: "get", resource: "pods" };
    await until("its rights", async () => {
      const review = { spec: { user, resourceAttributes } };
      return (await bed.api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)).status
        .allowed;
    });
  }
  return { kubeconfig: writeKubeconfig(bed.cluster, { token: status.token, namespace: bed.namespace }) };
}

/** `lacking` is a verb and a resource to take away. */
export async function withRole(bed, purpose, lacking = "") {
  const [role, binding] = await printed(bed, `rbac ${purpose} -n ${bed.namespace} --service-account ci`);
  role.rules = role.rules
    .flatMap((rule) => rule.resources.map((resource) => ({ ...rule, resources: [resource] })))
    .map((rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => `${verb} ${rule.resources}` !== lacking) }))
    .filter(({ verbs }) => verbs.length > 0);
  role.metadata.name = binding.metadata.name = binding.roleRef.name = bed.namespace;
  return runningAs(bed, "ci", [{ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "ci" } }, role, binding]);
}
