/**
 * The admission policy that enforces gates. Its expressions are fixed: every name reaches them as data, in the
 * annotations of a gate's ServiceAccount. Installed policies read those annotations, so their meaning must not change.
 *
 * The parameter is a ServiceAccount because every API server follows those already, from before it serves. For a kind
 * that it had yet to load, it would deny every write to a Lease in the meantime.
 */

import { TOOL_ANNOTATION } from "./formats/for-life.ts";
import { GATE_KEY, type Gate, type GatedPod, gateCommand, stepOf } from "./gate.ts";
import { HASH_DIGIT, MAX_GENERATED_PREFIX, RANDOM_SUFFIX } from "./identity.ts";
import { pluralOf } from "./object.ts";
import type { Workload } from "./pod.ts";
import { annotationOf, bindingOf, electionOf, IS_LEASE, policyOf, textIn, tokenField } from "./policy.ts";

/** The policy that an administrator installs once. */
export const INSTALLED_POLICY = "kubectl-leader-gates";
/** A Lease with a gate's step under this annotation is denied with `IN_FORCE`, once that step is. */
export const PROBE_ANNOTATION = "kubectl-leader/probe";
export const IN_FORCE = "this step of the gate is in force";

const MAX_POD_NAME = 63;

/** What follows the prefix in the name of a Pod of each kind, and in a Deployment's whose hash was cut short. */
const ENDINGS: Record<string, string> = {
  deployment: `^${HASH_DIGIT}{3,10}-${RANDOM_SUFFIX}$`,
  statefulset: "^[0-9]+$",
  daemonset: `^${RANDOM_SUFFIX}$`,
};
const CUT_ENDING = `^${HASH_DIGIT}{0,10}${RANDOM_SUFFIX}$`;

type WorkloadName = Pick<Workload, "kind" | "name">;

function prefixOf({ kind, name }: WorkloadName): string {
  return kind === "statefulset" ? `${name}-` : `${name}-`.slice(0, MAX_GENERATED_PREFIX);
}

/** Whether the policy takes a Pod of that name for one of this workload. */
export function isGatedName(pod: string, workload: WorkloadName): boolean {
  const prefix = prefixOf(workload);
  const isCut = workload.kind === "deployment" && pod.length === MAX_POD_NAME;
  const endings = [ENDINGS[workload.kind], isCut ? CUT_ENDING : undefined];
  return (
    pod.startsWith(prefix) && endings.some((ending) => ending && new RegExp(ending).test(pod.slice(prefix.length)))
  );
}

/** The annotations of a gate's ServiceAccount: the gate, and what the policy needs of it as lists of words. */
export function gateAnnotations(gate: Gate): Record<string, string> {
  const { stage, revision, shared, workloads } = gate;
  const isClosing = stage === "closing";
  const able = gate.pods.filter(({ mayLead, shut }) => mayLead && !shut);
  const admitted = able.filter((pod) => pod.revision === revision);
  // A StatefulSet's next Pod has the same name, so there only the UID may count.
  const words = (pods: GatedPod[]) =>
    pods.flatMap((pod) => (pod.revision.startsWith("statefulset/") ? [pod.uid] : [pod.uid, pod.name])).join(" ");
  const gated = stage === "lifted" ? [] : workloads;
  return {
    [GATE_KEY]: JSON.stringify(gate),
    [`${GATE_KEY}-step`]: stepOf(gate),
    [`${GATE_KEY}-prefixes`]: gated.map((workload) => `${workload.kind}/${prefixOf(workload)}`).join(" "),
    [`${GATE_KEY}-may-take`]: isClosing ? "" : words(admitted),
    [`${GATE_KEY}-may-renew`]: words(admitted),
    [`${GATE_KEY}-shared-lock`]: shared ? `${pluralOf(shared.kind)}/${shared.namespace}/${shared.name}` : "",
    [`${GATE_KEY}-may-share`]: isClosing ? words(able) : "*",
    [`${GATE_KEY}-command`]: ["kubectl", ...gateCommand(gate)].join(" "),
  };
}

const data = (key: string) => `params.metadata.?annotations[?'${GATE_KEY}-${key}'].orValue('')`;
const listed = (key: string) => `variables.who in ${data(key)}.split(' ')`;
const holderIn = (record: string) => textIn(record, "holderIdentity");
const IS_OWN_ACCOUNT =
  "request.userInfo.?username.orValue('').startsWith('system:serviceaccount:' + params.metadata.namespace + ':')";

/** None may fail on any input: a failure would deny the write, whoever made it. */
const VARIABLES = {
  isLease: IS_LEASE,
  name: "object.metadata.?name.orValue('')",
  record: electionOf("object"),
  oldRecord: `oldObject == null ? '' : ${electionOf("oldObject")}`,
  owners: "dyn(object.metadata).?ownerReferences.orValue([])",
  isForLife: `request.resource.resource == 'configmaps' && request.operation == 'CREATE'
    && size(dyn(object).?data.orValue({})) == 0 && size(dyn(object).?binaryData.orValue({})) == 0
    && size(variables.owners) == 1 && variables.owners[0].kind == 'Pod'
    && object.metadata.?annotations.orValue({}).all(key,
      key.matches(r'${TOOL_ANNOTATION.source}') || (variables.name.endsWith('-lock') && key.contains('/')))`,
  spec: "dyn(object).?spec.orValue({})",
  oldSpec: "oldObject == null ? dyn({}) : dyn(oldObject).?spec.orValue({})",
  holder: `variables.isLease ? string(variables.spec.?holderIdentity.orValue(''))
    : variables.isForLife ? string(variables.owners[0].name) : ${holderIn("variables.record")}`,
  oldHolder: `variables.isLease ? string(variables.oldSpec.?holderIdentity.orValue('')) : ${holderIn("variables.oldRecord")}`,
  isSignOfLife: `variables.spec.?leaseTransitions.orValue(0) == 0
    && (variables.name == variables.holder || variables.name.endsWith('-' + variables.holder))`,
  isMutex: `!has(variables.spec.leaseDurationSeconds)
    && (!has(variables.spec.renewTime) || variables.spec.renewTime == variables.spec.?acquireTime.orValue(''))`,
  isElection: `variables.holder != '' && (variables.isLease
    ? variables.spec != variables.oldSpec && !variables.isSignOfLife && !variables.isMutex
    : variables.isForLife || variables.record != variables.oldRecord)`,
  tokenPod: tokenField("pod-name"),
  pod: `variables.tokenPod == '' ? variables.holder.split('_')[0] : ${IS_OWN_ACCOUNT} ? variables.tokenPod : ''`,
  who: `variables.tokenPod == '' ? variables.pod : ${tokenField("pod-uid")}`,
  isGated: `${data("prefixes")}.split(' ').map(word, word.split('/')).exists(workload,
    size(workload) == 2 && variables.pod.startsWith(workload[1]) && [variables.pod.substring(size(workload[1]))].exists(ending,
      ${Object.entries(ENDINGS)
        .map(([kind, ending]) => `(workload[0] == '${kind}' && ending.matches('${ending}'))`)
        .join(" || ")}
      || (workload[0] == 'deployment' && size(variables.pod) == ${MAX_POD_NAME} && ending.matches('${CUT_ENDING}'))))`,
  isRenewal: "variables.holder == variables.oldHolder",
  isShared: `${data("shared-lock")} == request.resource.resource + '/' + request.namespace + '/' + variables.name`,
};

export function gatePolicy(name: string): object {
  const admission = `!variables.isElection || !variables.isGated || ${listed("may-take")}
    || (variables.isRenewal && ${listed("may-renew")})
    || (variables.isShared && (${data("may-share")} == '*' || (variables.isRenewal && ${listed("may-share")})))`;
  const probe = annotationOf("object", PROBE_ANNOTATION);
  // So a gate reaches only its own namespace's accounts, and the locks that are there.
  const near = { name: "near", expression: `${IS_OWN_ACCOUNT} || request.namespace == params.metadata.namespace` };
  return policyOf({
    name,
    operations: ["CREATE", "UPDATE"],
    spec: { failurePolicy: "Fail", paramKind: { apiVersion: "v1", kind: "ServiceAccount" }, matchConditions: [near] },
    variables: VARIABLES,
    validations: [
      { expression: `!${probe}.hasValue() || ${probe}.value() != ${data("step")}`, message: IN_FORCE },
      {
        expression: admission,
        messageExpression: `'an upgrade keeps this Pod out of elections for now; if it was interrupted, go on with: ' + ${data("command")}`,
        message: "an upgrade keeps this Pod out of elections for now; `kubectl leader check` says how to go on",
      },
    ],
  });
}

/** Enforces the gates of one namespace, or with `id` just one of them. */
export function gateBinding(policyName: string, name: string, namespace: string, id?: string): object {
  const selector = { matchExpressions: [{ key: GATE_KEY, operator: id ? "In" : "Exists", values: id && [id] }] };
  return bindingOf(policyName, name, { namespace, selector, parameterNotFoundAction: "Allow" });
}

export function installedBindingOf(namespace: string): string {
  return `${INSTALLED_POLICY}.${namespace}`;
}

/** Of the policy and the binding that a gate brings with it. */
export function ownPolicyOf({ id }: Gate): string {
  return `kubectl-leader-gate-${id}`;
}
