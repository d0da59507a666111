/**
 * The admission policy that enforces gates. It is told about a gate as lists of words.
 *
 * The installed policy reads those from the annotations of the gate's ServiceAccount, so their meaning must not change.
 * Every API server follows ServiceAccounts from before it serves. For a kind that it had yet to load, it would deny every
 * write to a Lease in the meantime.
 *
 * A gate's own policy has them as constants. With a parameter, each extension API server would need the right to list
 * that kind, and without the right it turns unready until it restarts.
 */

import { TOOL_ANNOTATION } from "./formats/for-life.ts";
import { GATE_KEY, type Gate, type GatedPod, gateCommand, gateNameOf, stepOf } from "./gate.ts";
import { HASH_DIGIT, MAX_GENERATED_PREFIX, RANDOM_SUFFIX } from "./identity.ts";
import { pluralOf } from "./object.ts";
import type { Workload } from "./pod.ts";
import { annotationOf, bindingOf, electionOf, IS_LEASE, type Policy, policyOf, textIn, tokenField } from "./policy.ts";
import { NODE_LEASE_NAMESPACE } from "./purpose.ts";

/** The policy that an administrator installs once. */
export const INSTALLED_POLICY = "kubectl-leader-gates";
/** A Lease that names a gate under this annotation is denied with `IN_FORCE`, and then the step that is. */
export const PROBE_ANNOTATION = "kubectl-leader/probe";
export const IN_FORCE = "the policy enforces step ";
/** An elector that the gate keeps out may log this. */
export const KEPT_OUT = "an upgrade keeps this Pod out of elections for now";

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

/** A stored gate is anyone's to edit, and only what could be a name or a UID may get into a policy. */
const WORD = /^[\w*/.:=-]+$/;

/** The start of every name that a Deployment gives to the Pods of this revision, if that has the whole hash. */
function stemOf(revision = ""): string[] {
  const [kind, name, hash] = revision.split("/");
  const stem = `${name}-${hash}-`;
  return kind === "deployment" && hash && stem.length <= MAX_GENERATED_PREFIX ? [stem] : [];
}

/** What the policy is told. A list of Pods has UIDs, names and stems. */
export function policyWords(gate: Gate) {
  const { stage, revision, next, shared, workloads, pods } = gate;
  const isClosing = stage === "closing";
  const able = pods.filter(({ mayLead, shut }) => mayLead && !shut);
  // A StatefulSet's next Pod has the same name, so there only the UID may count.
  const wordsOf = (some: GatedPod[]) =>
    some.flatMap((pod) => (pod.revision.startsWith("statefulset/") ? [pod.uid] : [pod.uid, pod.name]));
  const listed = (wanted: string | undefined) => wordsOf(able.filter((pod) => pod.revision === wanted));
  const lists = {
    prefixes: stage === "lifted" ? [] : workloads.map((workload) => `${workload.kind}/${prefixOf(workload)}`),
    shut: wordsOf(pods.filter(({ shut }) => shut)),
    "may-take": isClosing ? [] : [...listed(revision), ...stemOf(revision)],
    "may-renew": listed(revision),
    "shared-lock": shared ? [`${pluralOf(shared.kind)}/${shared.namespace}/${shared.name}`] : [],
    "may-share": isClosing ? wordsOf(able) : ["*"],
    "may-take-shared": isClosing && shared ? [...listed(next), ...stemOf(next)] : [],
    mutexes: gate.mutexes,
    deadline: gate.deadline ? [gate.deadline] : [],
    step: [stepOf(gate)],
    command: ["kubectl", ...gateCommand(gate)],
  };
  const texts = Object.entries(lists).map(([key, words]) => [key, words.filter((word) => WORD.test(word)).join(" ")]);
  return Object.fromEntries(texts) as Record<keyof typeof lists, string>;
}

type Key = keyof ReturnType<typeof policyWords>;

/** The annotations of a gate's ServiceAccount: the gate, and what the policy is told of it. */
export function gateAnnotations(gate: Gate): Record<string, string> {
  const words = Object.entries(policyWords(gate)).map(([key, text]) => [`${GATE_KEY}-${key}`, text]);
  return { [GATE_KEY]: JSON.stringify(gate), ...Object.fromEntries(words) };
}

const holderIn = (record: string) => textIn(record, "holderIdentity");
const isOwnAccount = (namespace: string) =>
  `request.userInfo.?username.orValue('').startsWith('system:serviceaccount:' + ${namespace} + ':')`;

/** The id of the gate that a probe asks about. */
const PROBED = `${annotationOf("object", PROBE_ANNOTATION)}.orValue('/').split('/')[0]`;

/** None may fail on any input: a failure would deny the write, whoever made it. */
const OF_THE_WRITE = {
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
  isRenewal: "variables.holder == variables.oldHolder",
  tokenPod: tokenField("pod-name"),
  // The server has just dated this write. It keeps no such dates for a Lease that was created empty.
  serverTimes: "dyn(object.metadata).?managedFields.orValue([]).map(entry, string(entry.?time.orValue('')))",
  times: "size(variables.serverTimes) > 0 ? variables.serverTimes : [string(variables.spec.?renewTime.orValue(''))]",
};

/** `namespace` and what `data` gives are expressions. */
function rulesOf(name: string, namespace: string, data: (key: Key) => string): Omit<Policy, "spec"> {
  const listed = (key: Key) => `${data(key)}.split(' ').exists(word, word in variables.who)`;
  const endings = Object.entries(ENDINGS).map(([kind, it]) => `(workload[0] == '${kind}' && ending.matches('${it}'))`);
  const variables = {
    ...OF_THE_WRITE,
    pod: `variables.tokenPod == '' ? variables.holder.split('_')[0] : ${isOwnAccount(namespace)} ? variables.tokenPod : ''`,
    who: `[variables.tokenPod == '' ? variables.pod : ${tokenField("pod-uid")},
      variables.pod.matches('-${RANDOM_SUFFIX}$') ? variables.pod.substring(0, size(variables.pod) - 5) : ''].filter(word, word != '')`,
    isGated: `${data("prefixes")}.split(' ').map(word, word.split('/')).exists(workload,
      size(workload) == 2 && variables.pod.startsWith(workload[1]) && [variables.pod.substring(size(workload[1]))].exists(ending,
        ${endings.join(" || ")}
        || (workload[0] == 'deployment' && size(variables.pod) == ${MAX_POD_NAME} && ending.matches('${CUT_ENDING}'))))`,
    hasLapsed: `${data("deadline")} != '' && variables.times.exists(time, time >= ${data("deadline")})`,
    isForInit: `variables.isLease && request.namespace + '/' + variables.name in ${data("mutexes")}.split(' ')`,
    isShared: `${data("shared-lock")} == request.resource.resource + '/' + request.namespace + '/' + variables.name`,
    isShut: listed("shut"),
    mayTake: listed("may-take"),
    mayRenew: listed("may-renew"),
    mayShare: `${data("may-share")} == '*' || (variables.isRenewal && ${listed("may-share")})`,
    isNext: listed("may-take-shared"),
  };
  return {
    name,
    operations: ["CREATE", "UPDATE"],
    // Heartbeats are many, and must not pay for gates.
    notIn: NODE_LEASE_NAMESPACE,
    variables,
    validations: [
      {
        expression: `${PROBED} == '' || !${data("step")}.startsWith(${PROBED} + '/') || variables.hasLapsed`,
        messageExpression: `'${IN_FORCE}' + ${data("step")}`,
        message: "the policy enforces this gate",
      },
      {
        expression: `!variables.isElection || !variables.isGated || variables.hasLapsed || variables.isForInit
          || (!variables.isShut && (variables.mayTake || (variables.isRenewal && variables.mayRenew)
            || (variables.isShared && (variables.mayShare || variables.isNext))))`,
        messageExpression: `'${KEPT_OUT}; if it was interrupted, go on with: ' + ${data("command")}`,
        message: `${KEPT_OUT}; \`kubectl leader check\` says how to go on`,
      },
    ],
  };
}

/**
 * A gate reaches only its own namespace's accounts, and the locks that are there. The server asks this of every gate for
 * every write, so the writes of other workloads end here too, at a fraction of the cost of the rules.
 */
function specOf(namespace: string, data: (key: Key) => string): Policy["spec"] {
  const near = { name: "near", expression: `${isOwnAccount(namespace)} || request.namespace == ${namespace}` };
  const tokenPod = tokenField("pod-name");
  const writer = `(${tokenPod} != '' ? ${tokenPod} : string(dyn(object).?spec.?holderIdentity.orValue('')))`;
  const expression = `(${tokenPod} == '' && !(${IS_LEASE})) || ${data("step")}.startsWith(${PROBED} + '/')
    || ${data("prefixes")}.split(' ').exists(word, ${writer}.startsWith(word.substring(word.indexOf('/') + 1)))`;
  return { failurePolicy: "Fail", matchConditions: [near, { name: "concerned", expression }] };
}

/** A binding takes its gates from one namespace, so a team can gate no other team's Pods. */
export function gatePolicyManifests(namespaces: string[]): object[] {
  const data = (key: Key) => `params.metadata.?annotations[?'${GATE_KEY}-${key}'].orValue('')`;
  const spec = {
    ...specOf("params.metadata.namespace", data),
    paramKind: { apiVersion: "v1", kind: "ServiceAccount" },
  };
  const policy = policyOf({ ...rulesOf(INSTALLED_POLICY, "params.metadata.namespace", data), spec });
  const selector = { matchExpressions: [{ key: GATE_KEY, operator: "Exists" }] };
  const bindings = namespaces.map((namespace) =>
    bindingOf(INSTALLED_POLICY, installedBindingOf(namespace), {
      namespace,
      selector,
      parameterNotFoundAction: "Allow",
    }),
  );
  return bindings.length > 0 ? [policy, ...bindings] : [];
}

export function installedBindingOf(namespace: string): string {
  return `${INSTALLED_POLICY}.${namespace}`;
}

/** Of the policy and the binding that a gate brings with it. */
export function ownPolicyOf({ id }: Pick<Gate, "id">): string {
  return `kubectl-leader-gate-${id}`;
}

/** The annotation of such a policy that says where its gate is stored, as NAMESPACE/NAME. */
export const RECORD_KEY = `${GATE_KEY}-record`;
export const STEP_KEY = `${GATE_KEY}-step`;

export function ownPolicy(gate: Gate): { metadata: object; policy: object; binding: object } {
  const [name, words, namespace] = [ownPolicyOf(gate), policyWords(gate), JSON.stringify(gate.namespace)];
  const annotations = { [RECORD_KEY]: `${gate.namespace}/${gateNameOf(gate.workloads[0])}`, [STEP_KEY]: words.step };
  const labels = { [GATE_KEY]: gate.id };
  const data = (key: Key) => `'${words[key]}'`;
  const policy = policyOf({ ...rulesOf(name, namespace, data), spec: specOf(namespace, data) });
  return {
    metadata: { name, labels, annotations },
    policy,
    binding: { ...bindingOf(name, name), metadata: { name, labels } },
  };
}
