/** The admission policies. They guard a migration's fences and an upgrade's gates against accidents, and are no access control. */

import { GUARDED_LABEL, GUARDED_MESSAGE } from "../../lock/fence.ts";
import { ELECTION_ANNOTATION } from "../../lock/formats/annotation.ts";
import { gateBinding, gatePolicy, INSTALLED_POLICY, installedBindingOf } from "../../lock/gate-policy.ts";
import { FIELD_MANAGER } from "../../lock/object.ts";

const NAME = "kubectl-leader-fences";
const API_VERSION = "admissionregistration.k8s.io/v1";

function recordOf(object: string): string {
  const annotation = `${object}.metadata.?annotations[?'${ELECTION_ANNOTATION}'].orValue('')`;
  return `request.resource.resource == 'leases' ? dyn(${object}.?spec.orValue({})) : dyn(${annotation})`;
}

export function policyManifests(): object[] {
  const updates = (group: string, ...resources: string[]) => ({
    apiGroups: [group],
    apiVersions: ["v1"],
    operations: ["UPDATE"],
    resources,
  });
  const spec = {
    failurePolicy: "Fail",
    matchConstraints: {
      objectSelector: { matchExpressions: [{ key: GUARDED_LABEL, operator: "Exists" }] },
      resourceRules: [updates("coordination.k8s.io", "leases"), updates("", "configmaps", "endpoints")],
    },
    variables: [
      { name: "before", expression: recordOf("oldObject") },
      { name: "after", expression: recordOf("object") },
    ],
    validations: [
      {
        expression: `variables.before == variables.after || request.?options.?fieldManager.orValue('') == '${FIELD_MANAGER}'`,
        message: GUARDED_MESSAGE,
        reason: "Forbidden",
      },
    ],
  };
  return [
    { apiVersion: API_VERSION, kind: "ValidatingAdmissionPolicy", metadata: { name: NAME }, spec },
    {
      apiVersion: API_VERSION,
      kind: "ValidatingAdmissionPolicyBinding",
      metadata: { name: NAME },
      spec: { policyName: NAME, validationActions: ["Deny"] },
    },
  ];
}

/** A binding takes its gates from one namespace, so a team can gate no other team's Pods. */
export function gatePolicyManifests(namespaces: string[]): object[] {
  const bindings = namespaces.map((it) => gateBinding(INSTALLED_POLICY, installedBindingOf(it), it));
  return bindings.length > 0 ? [gatePolicy(INSTALLED_POLICY), ...bindings] : [];
}
