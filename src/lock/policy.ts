/** Builds our admission policies, and the pieces of CEL that they share. None of those can fail. */

import { ELECTION_ANNOTATION } from "./formats/annotation.ts";

const API_VERSION = "admissionregistration.k8s.io/v1";

export const IS_LEASE = "request.resource.resource == 'leases'";

export interface Policy {
  name: string;
  /** The writes to locks that it looks at. */
  operations: ("CREATE" | "UPDATE")[];
  /** If given, only those to an object with this label. */
  label?: string;
  /** If given, none in this namespace. */
  notIn?: string;
  variables: Record<string, string>;
  validations: { expression: string; message: string; messageExpression?: string }[];
  /** Further fields of its spec. */
  spec: { failurePolicy: "Fail" | "Ignore"; paramKind?: object; matchConditions?: object[] };
}

export function policyOf({ name, operations, label, notIn, variables, validations, spec }: Policy): object {
  const rule = (group: string, ...resources: string[]) => ({
    apiGroups: [group],
    apiVersions: ["v1"],
    operations,
    resources,
  });
  const oneLine = (expression: string) => expression.replace(/\s*\n\s*/g, " ");
  const rules = {
    matchConstraints: {
      objectSelector: label && { matchExpressions: [{ key: label, operator: "Exists" }] },
      namespaceSelector: notIn && {
        matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "NotIn", values: [notIn] }],
      },
      resourceRules: [rule("coordination.k8s.io", "leases"), rule("", "configmaps", "endpoints")],
    },
    variables: Object.entries(variables).map(([name, expression]) => ({ name, expression: oneLine(expression) })),
    validations: validations.map((it) => ({ ...it, expression: oneLine(it.expression), reason: "Forbidden" })),
  };
  return {
    apiVersion: API_VERSION,
    kind: "ValidatingAdmissionPolicy",
    metadata: { name },
    spec: { ...spec, ...rules },
  };
}

export function bindingOf(policyName: string, name: string, paramRef?: object): object {
  const spec = { policyName, paramRef, validationActions: ["Deny"] };
  return { apiVersion: API_VERSION, kind: "ValidatingAdmissionPolicyBinding", metadata: { name }, spec };
}

export function annotationOf(object: string, key: string): string {
  return `${object}.metadata.?annotations[?'${key}']`;
}

export function electionOf(object: string): string {
  return `${annotationOf(object, ELECTION_ANNOTATION)}.orValue('')`;
}

/** What the client's token says of its Pod, or "". */
export function tokenField(key: "pod-name" | "pod-uid" | "node-name"): string {
  return `request.userInfo.?extra[?'authentication.kubernetes.io/${key}'][?0].orValue('')`;
}

/** A text field of the JSON in `record`, or "". */
export function textIn(record: string, field: string): string {
  return `(${record}.find('"${field}" *: *"[^"]*') + '"""').split('"')[3]`;
}
