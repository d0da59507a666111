/** Gates as ServiceAccounts, and the policies that enforce them. */

import { GATE_KEY, type Gate, gateNameOf, readGate, type StoredGate, stepOf } from "../lock/gate.ts";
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
import { can } from "./access.ts";
import { type Api, bodyOf, errorOf, isNotFound } from "./api.ts";
import { ClusterError, type Gates, isTrouble, WORKLOAD_KINDS } from "./cluster.ts";
import type { WireObject } from "./decode.ts";
import { pathOf, typeOf } from "./resources.ts";
import type { Request } from "./transport.ts";
import { MERGE_PATCH } from "./writes.ts";

/** Admission policies, and tokens that name their Pod to them. */
const GATES_SINCE = 30;
const AS_US = { fieldManager: FIELD_MANAGER };

/** What `quiet` is denied, nobody is warned of. */
export function gatesOver(api: Api, quiet: Api): Gates {
  /** Takes an object that is there already, or has gone already, for success. */
  const seeTo = async (request: Request, via = api) => {
    const reply = await via.send(request);
    if (reply.status >= 300 && reply.status !== 409 && !isNotFound(reply)) throw errorOf(reply);
  };
  return {
    enforcement: (namespace) => enforcement(api, namespace),

    async get(workload) {
      const account = await accountOf(api, workload.namespace, gateNameOf(workload));
      return account && !isEmptied(account) ? decodeGate(account) : undefined;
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
      const account = { ...typeOf("serviceaccount"), automountServiceAccountToken: false };
      const metadata = { namespace, name, ...marks };
      const patch = (resourceVersion: string | undefined) => {
        const body = { ...account, metadata: { ...metadata, resourceVersion, ownerReferences: null } };
        const path = pathOf("serviceaccount", namespace, name);
        return api.send({ method: "PATCH", path, query, contentType: MERGE_PATCH, body });
      };
      const path = pathOf("serviceaccount", namespace);
      let reply = await (over
        ? patch(over.resourceVersion)
        : api.send({ method: "POST", path, query, body: { ...account, metadata } }));
      const inTheWay = !over && reply.status === 409 ? await accountOf(api, namespace, name) : undefined;
      if (inTheWay && isEmptied(inTheWay)) reply = await patch(inTheWay.metadata?.resourceVersion);
      if (isNotFound(reply)) throw new ClusterError("conflict", errorOf(reply).message);
      bodyOf(reply);
    },

    async createPolicy(gate) {
      const name = ownPolicyOf(gate);
      const binding = gateBinding(name, name, gate.namespace, gate.id);
      await seeTo({ method: "POST", path: pathOf("policy"), query: AS_US, body: gatePolicy(name) });
      await seeTo({ method: "POST", path: pathOf("binding"), query: AS_US, body: binding });
    },

    probe: (gate) => probe(api, gate),

    async remove(stored) {
      const { gate, namespace, name, uid } = stored;
      for (const kind of gate.ownsPolicy ? (["binding", "policy"] as const) : []) {
        await seeTo({ method: "DELETE", path: pathOf(kind, undefined, ownPolicyOf(gate)) });
      }
      const path = pathOf("serviceaccount", namespace, name);
      const orIfForbidden = (request: Request) => (error: unknown) =>
        isTrouble(error, "forbidden") ? seeTo(request) : Promise.reject(error);
      const emptying = (isOwned: boolean): Request => {
        return { method: "PATCH", path, query: AS_US, contentType: MERGE_PATCH, body: emptied(stored, isOwned) };
      };
      // Some clusters let only those who may delete an object give it an owner.
      await seeTo({ method: "DELETE", path, body: { preconditions: { uid } } }, quiet)
        .catch(orIfForbidden(emptying(true)))
        .catch(orIfForbidden(emptying(false)));
    },
  };
}

async function accountOf(api: Api, namespace: string, name: string): Promise<WireObject | undefined> {
  const reply = await api.send({ method: "GET", path: pathOf("serviceaccount", namespace, name) });
  return isNotFound(reply) ? undefined : bodyOf(reply);
}

/** For a role that may delete no account. What is left is no gate, serves for the next one, and goes with its workload. */
function emptied({ gate, resourceVersion }: StoredGate, isOwned: boolean): object {
  const annotations = Object.fromEntries(Object.keys(gateAnnotations(gate)).map((key) => [key, null]));
  const [{ kind, name, stamp }] = gate.workloads;
  const [known, [uid]] = [WORKLOAD_KINDS.find((it) => it === kind), stamp.split("/")];
  const ownerReferences = isOwned && known && uid ? [{ ...typeOf(known), name, uid }] : undefined;
  return { metadata: { resourceVersion, labels: { [GATE_KEY]: null }, annotations, ownerReferences } };
}

function isEmptied({ metadata }: WireObject): boolean {
  return metadata?.labels?.[GATE_KEY] === undefined && metadata?.annotations?.[GATE_KEY] === undefined;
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
