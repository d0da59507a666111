/** The admission policies. They enforce fences and the choice of a successor, and are no access control. */

import { GUARDED_LABEL, GUARDED_MESSAGE } from "./fence.ts";
import { FIELD_MANAGER } from "./object.ts";
import { annotationOf, bindingOf, electionOf, IS_LEASE, type Policy, policyOf, textIn, tokenField } from "./policy.ts";
import { PREFERENCE_KEY, PREFERENCE_MESSAGE } from "./preference.ts";

export const FENCE_POLICY = "kubectl-leader-fences";

const IS_OURS = `request.?options.?fieldManager.orValue('') == '${FIELD_MANAGER}'`;

const recordOf = (object: string) => `${IS_LEASE} ? dyn(${object}.?spec.orValue({})) : dyn(${electionOf(object)})`;
const fieldOf = (object: string, field: string) =>
  `${IS_LEASE} ? string(dyn(${object}).?spec.?${field}.orValue('')) : ${textIn(electionOf(object), field)}`;

const FENCES: Policy = {
  name: FENCE_POLICY,
  label: GUARDED_LABEL,
  operations: ["UPDATE"],
  spec: { failurePolicy: "Fail" },
  variables: { before: recordOf("oldObject"), after: recordOf("object") },
  validations: [{ expression: `variables.before == variables.after || ${IS_OURS}`, message: GUARDED_MESSAGE }],
};

/** `preference.ts` has the format. Times in UTC compare as text, and a time in any other form lets its writer in. */
const SUCCESSORS: Policy = {
  name: "kubectl-leader-successors",
  label: PREFERENCE_KEY,
  operations: ["UPDATE"],
  spec: { failurePolicy: "Ignore" },
  variables: {
    words: `${annotationOf("object", PREFERENCE_KEY)}.or(${annotationOf("oldObject", PREFERENCE_KEY)}).orValue('').split(' ')`,
    holder: fieldOf("object", "holderIdentity"),
    oldHolder: fieldOf("oldObject", "holderIdentity"),
    time: `(${fieldOf("object", "renewTime")}).replace(' ', 'T')`,
    stands: "size(variables.words) > 2 && variables.time >= variables.words[0] && variables.time < variables.words[1]",
    pod: tokenField("pod-uid"),
    isHost: "'host/' + variables.holder.split('_')[0] in variables.words",
    isPod: "'pod/' + variables.pod in variables.words",
    isNode: `'node/' + ${tokenField("node-name")} in variables.words`,
    // Two hostNetwork Pods can share a host, so a token counts for more.
    isWanted:
      "variables.words[2] == 'only' ? (variables.pod == '' ? variables.isHost : variables.isPod) " +
      ": !(variables.isPod || variables.isNode || variables.isHost)",
  },
  validations: [
    {
      expression: `${IS_OURS} || variables.holder in ['', variables.oldHolder] || !variables.stands || variables.isWanted`,
      message: PREFERENCE_MESSAGE,
    },
  ],
};

export function policyManifests(): object[] {
  return [FENCES, SUCCESSORS].flatMap(manifestsOf);
}

/** What a migration installs where it is missing. */
export function fencePolicy(): [policy: object, binding: object] {
  return manifestsOf(FENCES);
}

function manifestsOf(policy: Policy): [object, object] {
  return [policyOf(policy), bindingOf(policy.name, policy.name)];
}
