/** A real admission webhook on the locks of one namespace. */

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { Json } from "./api.ts";
import { ELECTION_ANNOTATION, MARKER_ANNOTATION } from "./locks.ts";
import type { Sandbox } from "./sandbox.ts";
import { until } from "./wait.ts";

const CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

/** What each kind of webhook answers about an object: a JSON patch, the reason for a denial, or nothing. */
export const WEBHOOKS = {
  "clamps the duration": ({ spec }: Json) =>
    spec?.leaseDurationSeconds > 3600 && [{ op: "replace", path: "/spec/leaseDurationSeconds", value: 3600 }],
  "strips annotations": ({ metadata }: Json) =>
    metadata.annotations?.[MARKER_ANNOTATION] && [
      { op: "remove", path: `/metadata/annotations/${MARKER_ANNOTATION.replace("/", "~1")}` },
    ],
  "denies an empty holder": ({ spec, metadata }: Json) =>
    (spec?.holderIdentity === "" || metadata.annotations?.[ELECTION_ANNOTATION]?.includes('"holderIdentity":""')) &&
    "a lock needs a holder",
};

/** Returns once it is in force, with the function that removes it. */
export async function installWebhook(bed: Sandbox, kind: keyof typeof WEBHOOKS | "never answers"): Promise<() => void> {
  const { api, cluster, namespace } = bed;
  // The server's certificate is for its own address, which is this machine's.
  const { hostname } = new URL(cluster.server);
  let isAsked = false;
  const tls = { key: readFileSync(join(cluster.dir, "apiserver.key")), cert: cluster.ca };
  const server = createServer(tls, async (incoming, outgoing) => {
    const { apiVersion, request }: Json = await json(incoming).catch(() => ({}));
    if (!request) return void outgoing.destroy();
    isAsked = true;
    if (kind === "never answers" && request.name !== "canary") return;
    // A connection that was being opened outlasts the closing of the server.
    const answer = server.listening && WEBHOOKS[kind]?.(request.object);
    const patch = Array.isArray(answer) && { patchType: "JSONPatch", patch: btoa(JSON.stringify(answer)) };
    const denial = typeof answer === "string" && { allowed: false, status: { message: answer } };
    const response = { uid: request.uid, allowed: true, ...patch, ...denial };
    outgoing.setHeader("content-type", "application/json");
    outgoing.end(JSON.stringify({ apiVersion, kind: "AdmissionReview", response }));
  });
  await once(server.listen(0, hostname), "listening");

  const resources = ["leases", "configmaps", "endpoints"];
  const webhook = {
    name: "locks.example.invalid",
    clientConfig: { url: `https://${hostname}:${(server.address() as AddressInfo).port}`, caBundle: btoa(cluster.ca) },
    rules: [{ apiGroups: ["*"], apiVersions: ["*"], operations: ["CREATE", "UPDATE"], resources }],
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    // So closing the server removes it at once.
    failurePolicy: "Ignore",
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
  await api.request("POST", CONFIGURATIONS, { metadata: { name: namespace }, webhooks: [webhook] });
  await until("the webhook to be in force", async () => {
    await api.request("POST", `/api/v1/namespaces/${namespace}/configmaps?dryRun=All`, {
      metadata: { name: "canary" },
    });
    return isAsked;
  });
  return () => server.close().closeAllConnections();
}
