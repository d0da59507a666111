/** Gates as ServiceAccounts, and the policies that enforce them. */

import { GATE_KEY, type Gate, gateNameOf, readGate, stepOf } from "../lock/gate.ts";
import {
  gateAnnotations,
  gateBinding,
  gatePolicy,
  IN_FORCE,
  installedBindingOf,
  ownPolicyOf,
  PROBE_ANNOTATION,
} from "../lock/gate-policy.ts";
import { FIELD_MANAGER } from "../lock/object.ts";
import { ClusterError, type Gates } from "../run/cluster.ts";
import { can } from "./access.ts";
import { type Api, bodyOf, errorOf, isNotFound } from "./api.ts";
import type { WireObject } from "./decode.ts";
import { pathOf, typeOf } from "./resources.ts";
import type { Request } from "./transport.ts";
import { MERGE_PATCH } from "./writes.ts";

/** Admission policies, and tokens that name their Pod to them. */
const GATES_SINCE = 30;
const AS_US = { fieldManager: FIELD_MANAGER };

export function gatesOver(api: Api): Gates {
  /** Takes an object that is there already, or has gone already, for success. */
  const seeTo = async (request: Request) => {
    const reply = await api.send(request);
    if (reply.status >= 300 && reply.status !== 409 && !isNotFound(reply)) throw errorOf(reply);
  };
  return {
    enforcement: (namespace) => enforcement(api, namespace),

    async get(workload) {
      const path = pathOf("serviceaccount", workload.namespace, gateNameOf(workload));
      const reply = await api.send({ method: "GET", path });
      return isNotFound(reply) ? undefined : decodeGate(bodyOf(reply));
    },

    async list(namespace) {
      const request = { path: pathOf("serviceaccount", namespace), query: { labelSelector: GATE_KEY } };
      const { items } = await api.json<{ items?: WireObject[] | null }>({ method: "GET", ...request });
      return (items ?? []).map(decodeGate);
    },

    async store(gate, over, dryRun) {
      const { namespace } = gate;
      const name = gateNameOf(gate.workloads[0]);
      const query = { ...AS_US, dryRun: dryRun ? "All" : undefined };
      const marks = { labels: { [GATE_KEY]: gate.id }, annotations: gateAnnotations(gate) };
      const metadata = { namespace, name, resourceVersion: over?.resourceVersion, ...marks };
      const body = { ...typeOf("serviceaccount"), metadata, automountServiceAccountToken: false };
      const reply = await api.send(
        over
          ? { method: "PATCH", path: pathOf("serviceaccount", namespace, name), query, contentType: MERGE_PATCH, body }
          : { method: "POST", path: pathOf("serviceaccount", namespace), query, body },
      );
      if (over && isNotFound(reply)) throw new ClusterError("conflict", errorOf(reply).message);
      bodyOf(reply);
    },

    async createPolicy(gate) {
      const name = ownPolicyOf(gate);
      const binding = gateBinding(name, name, gate.namespace, gate.id);
      await seeTo({ method: "POST", path: pathOf("policy"), query: AS_US, body: gatePolicy(name) });
      await seeTo({ method: "POST", path: pathOf("binding"), query: AS_US, body: binding });
    },

    probe: (gate) => probe(api, gate),

    async remove({ gate, namespace, name, uid }) {
      for (const kind of gate.ownsPolicy ? (["binding", "policy"] as const) : []) {
        await seeTo({ method: "DELETE", path: pathOf(kind, undefined, ownPolicyOf(gate)) });
      }
      await seeTo({
        method: "DELETE",
        path: pathOf("serviceaccount", namespace, name),
        body: { preconditions: { uid } },
      });
    },
  };
}

function decodeGate({ metadata = {} }: WireObject) {
  const { namespace = "", name = "", uid = "", resourceVersion = "", annotations } = metadata;
  return readGate({ namespace, name, uid, resourceVersion }, annotations?.[GATE_KEY]);
}

async function enforcement(api: Api, namespace: string): ReturnType<Gates["enforcement"]> {
  if (((await api.minorVersion()) ?? GATES_SINCE) < GATES_SINCE) return "too-old";
  const rights = (["policy", "binding"] as const).flatMap((kind) =>
    ["create", "delete"].map((verb) => can(api, { verb, kind, namespace: "" })),
  );
  if (!(await Promise.all(rights)).every(Boolean)) return "unknown";
  const { status } = await api.send({
    method: "GET",
    path: pathOf("binding", undefined, installedBindingOf(namespace)),
  });
  return status < 300 ? "installed" : "own";
}

async function probe(api: Api, gate: Gate): ReturnType<Gates["probe"]> {
  const metadata = { generateName: `${FIELD_MANAGER}-probe-`, annotations: { [PROBE_ANNOTATION]: stepOf(gate) } };
  const reply = await api.send({
    method: "POST",
    path: pathOf("lease", gate.namespace),
    query: { ...AS_US, dryRun: "All" },
    body: { ...typeOf("lease"), metadata },
  });
  if (reply.status < 300) return { isInForce: false };
  const error = errorOf(reply);
  if (error.trouble === "unavailable") throw error;
  return error.message.includes(IN_FORCE) ? { isInForce: true } : { isInForce: false, objection: error.message };
}
