import { can } from "./access.ts";
import { Api } from "./api.ts";
import { cluesFrom } from "./clues.ts";
import type { Cluster } from "./cluster.ts";
import { gatesOver } from "./gates.ts";
import { enforcesPreference, isGuarded } from "./probes.ts";
import { get, list, prefetch, watch } from "./reads.ts";
import type { Transport } from "./transport.ts";
import { evict, installFencePolicy, recordEvent, rehearse, write } from "./writes.ts";

export function clusterOver(transport: Transport): Cluster {
  const api = new Api(transport);
  return {
    ...cluesFrom(api),
    gates: gatesOver(api, new Api(transport)),
    get: (kind, place) => get(api, kind, place),
    list: (kind, query, keep) => list(api, kind, query, keep),
    // An Api of its own keeps its refusals out of `takeDenials`.
    prefetch: (namespace, enough) => prefetch(new Api(transport), namespace, enough),
    watch: (kind, query, on) => watch(api, kind, query, on),
    write: (change, dryRun) => write(api, change, dryRun),
    rehearse: (change) => rehearse(api, change),
    evict: (pod, dryRun) => evict(api, pod, dryRun),
    isGuarded: (ref) => isGuarded(api, ref),
    installFencePolicy: (dryRun) => installFencePolicy(api, dryRun),
    enforcesPreference: (ref) => enforcesPreference(api, ref),
    can: (right, account) => can(api, right, account),
    recordEvent: (on, event) => recordEvent(api, on, event),
    quiet: () => clusterOver(transport),
    takeDenials: () => api.takeDenials(),
    serverNowMs: () => api.serverNowMs(),
  };
}
