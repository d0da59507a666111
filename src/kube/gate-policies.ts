/** The policies that enforce gates. */

import { GATE_KEY, type Gate, stepOf } from "../lock/gate.ts";
import {
  IN_FORCE,
  INSTALLED_POLICY,
  installedBindingOf,
  ownPolicy,
  ownPolicyOf,
  PROBE_ANNOTATION,
  RECORD_KEY,
  STEP_KEY,
} from "../lock/gate-policy.ts";
import { FIELD_MANAGER, type Named } from "../lock/object.ts";
import { can } from "./access.ts";
import { type Api, bodyOf, errorOf, isNotFound } from "./api.ts";
import type { Gates } from "./cluster.ts";
import type { WireObject } from "./decode.ts";
import { all, find, seeTo } from "./objects.ts";
import { pathOf, typeOf } from "./resources.ts";

/** Admission policies, and tokens that name their Pod to them. */
const GATES_SINCE = 30;
const query = { fieldManager: FIELD_MANAGER };
const RIGHTS = { policy: ["get", "create", "update", "delete"], binding: ["create", "delete"] };

export function policiesOver(
  api: Api,
): Pick<Gates, "enforcement" | "enforce" | "probe" | "removePolicy" | "isInstalled"> {
  return {
    enforcement: (namespace) => enforcement(api, namespace),
    enforce: (gate) => enforce(api, gate),
    probe: (gate) => probe(api, gate),
    removePolicy: (gate) => removePolicy(api, gate),
    isInstalled: async () => (await find(api, "policy", { namespace: "", name: INSTALLED_POLICY })) !== undefined,
  };
}

export async function ownPolicies(api: Api): Promise<(Named & { id: string })[]> {
  const policies = await all<WireObject>(api, "policy", undefined, { labelSelector: GATE_KEY });
  return policies.map(({ metadata }) => {
    const [namespace = "", name = ""] = metadata?.annotations?.[RECORD_KEY]?.split("/") ?? [];
    return { id: metadata?.labels?.[GATE_KEY] ?? "", namespace, name };
  });
}

export async function removePolicy(api: Api, gate: Pick<Gate, "id">): Promise<void> {
  for (const kind of ["binding", "policy"] as const) {
    await seeTo(api, { method: "DELETE", path: pathOf(kind, undefined, ownPolicyOf(gate)) });
  }
}

async function enforcement(api: Api, namespace: string): ReturnType<Gates["enforcement"]> {
  if (((await api.minorVersion()) ?? GATES_SINCE) < GATES_SINCE) return "too-old";
  const rights = (["policy", "binding"] as const).flatMap((kind) =>
    RIGHTS[kind].map((verb) => can(api, { verb, kind, namespace: "" })),
  );
  if (!(await Promise.all(rights)).every(Boolean)) return "unknown";
  const path = pathOf("binding", undefined, installedBindingOf(namespace));
  return (await api.send({ method: "GET", path })).status < 300 ? "installed" : "own";
}

/** A run that was slow must not undo a later step. A conflict is thrown, so that the caller looks again. */
async function enforce(api: Api, gate: Gate): Promise<void> {
  const { metadata, policy, binding } = ownPolicy(gate);
  const name = ownPolicyOf(gate);
  const found = await find<WireObject>(api, "policy", { namespace: "", name });
  if (found && (stepIn(found.metadata?.annotations?.[STEP_KEY] ?? "") ?? 0) < gate.step) {
    const body = { ...policy, metadata: { ...metadata, resourceVersion: found.metadata?.resourceVersion } };
    const reply = await api.send({ method: "PUT", path: pathOf("policy", undefined, name), query, body });
    if (!isNotFound(reply)) bodyOf(reply);
  }
  if (gate.stage !== "setting") return;
  if (!found) await api.json({ method: "POST", path: pathOf("policy"), query, body: { ...policy, metadata } });
  await seeTo(api, { method: "POST", path: pathOf("binding"), query, body: binding });
}

async function probe(api: Api, gate: Gate): ReturnType<Gates["probe"]> {
  const metadata = { generateName: `${FIELD_MANAGER}-probe-`, annotations: { [PROBE_ANNOTATION]: stepOf(gate) } };
  const reply = await api.send({
    method: "POST",
    path: pathOf("lease", gate.namespace),
    query: { ...query, dryRun: "All" },
    body: { ...typeOf("lease"), metadata },
  });
  if (reply.status < 300) return {};
  const error = errorOf(reply);
  if (error.trouble === "unavailable") throw error;
  const step = stepIn(error.message.split(IN_FORCE)[1] ?? "");
  return step === undefined ? { objection: error.message } : { step };
}

/** Undoes `stepOf`. */
function stepIn(text: string): number | undefined {
  return Number.parseInt(text.split("/")[1] ?? "", 10) || undefined;
}
