/** Gates as ServiceAccounts. */

import { GATE_KEY, gateNameOf, readGate, type StoredGate } from "../lock/gate.ts";
import { gateAnnotations } from "../lock/gate-policy.ts";
import { FIELD_MANAGER } from "../lock/object.ts";
import { type Api, bodyOf, errorOf, isNotFound } from "./api.ts";
import { ClusterError, type Gates, isTrouble, WORKLOAD_KINDS } from "./cluster.ts";
import type { WireObject } from "./decode.ts";
import { extensionServers } from "./extension-servers.ts";
import { ownPolicies, policiesOver, removePolicy } from "./gate-policies.ts";
import { find, seeTo } from "./objects.ts";
import { pathOf, typeOf } from "./resources.ts";
import type { Request } from "./transport.ts";
import { MERGE_PATCH } from "./writes.ts";

const AS_US = { fieldManager: FIELD_MANAGER };

/** What `quiet` is denied, nobody is warned of. */
export function gatesOver(api: Api, quiet: Api): Gates {
  return {
    ...policiesOver(api),
    extensionServers: () => extensionServers(api),

    async get(workload) {
      const account = await find<WireObject>(api, "serviceaccount", {
        namespace: workload.namespace,
        name: gateNameOf(workload),
      });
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
      const inTheWay =
        !over && reply.status === 409 ? await find<WireObject>(api, "serviceaccount", { namespace, name }) : undefined;
      if (inTheWay && isEmptied(inTheWay)) reply = await patch(inTheWay.metadata?.resourceVersion);
      if (isNotFound(reply)) throw new ClusterError("conflict", errorOf(reply).message);
      return decodeGate(bodyOf<WireObject>(reply));
    },

    async orphans(namespace) {
      // A gate is stored before its policy, and removed after it. So we look in the other order.
      const policies = (await ownPolicies(api)).filter((it) => it.namespace === (namespace ?? it.namespace));
      const accounts = await Promise.all(policies.map((it) => find<WireObject>(api, "serviceaccount", it)));
      const lone = policies.filter(({ id }, index) => accounts[index]?.metadata?.labels?.[GATE_KEY] !== id);
      const still = lone.length > 0 ? await ownPolicies(api) : [];
      return lone.filter(({ id }) => still.some((it) => it.id === id));
    },

    async remove(stored) {
      const { gate, namespace, name, uid } = stored;
      if (gate.ownsPolicy) await removePolicy(api, gate);
      const path = pathOf("serviceaccount", namespace, name);
      const orIfForbidden = (request: Request) => (error: unknown) =>
        isTrouble(error, "forbidden") ? seeTo(api, request) : Promise.reject(error);
      const emptying = (isOwned: boolean): Request => {
        return { method: "PATCH", path, query: AS_US, contentType: MERGE_PATCH, body: emptied(stored, isOwned) };
      };
      // Some clusters let only those who may delete an object give it an owner.
      await seeTo(quiet, { method: "DELETE", path, body: { preconditions: { uid } } })
        .catch(orIfForbidden(emptying(true)))
        .catch(orIfForbidden(emptying(false)));
    },
  };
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
