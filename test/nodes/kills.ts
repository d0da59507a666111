/** Kills a run at each of its writes. */

import { expect } from "vitest";
import { writeKubeconfig } from "../bed/access.ts";
import { startProxy } from "../bed/proxy.ts";

const stores =
  (stage, isFirstRevision?) =>
  ({ first, gate }) =>
    gate?.stage === stage && [undefined, gate.revision === first.revision].includes(isFirstRevision);

/** Each is a write of the run, which is killed as soon as the server has taken it. */
export const STEPS = {
  "the gate is stored": stores("setting"),
  "its policy is bound": ({ method, url }) => method === "POST" && url.pathname.endsWith("bindings"),
  "it is open": stores("open", true),
  "it is closing": stores("closing"),
  "its policy is closing": ({ method, gate, last }) => method === "PUT" && !gate && last?.stage === "closing",
  "it has admitted the new Pods": stores("open", false),
  "it is lifted": stores("lifted"),
  "its policy is unbound": ({ method, url }) => method === "DELETE" && url.pathname.includes("bindings"),
};

export async function killAt(bed, isStep, command) {
  let [first, last] = [];
  const proxy = await startProxy(bed.cluster, async (call) => {
    const text =
      call.url.pathname.includes("serviceaccounts") && call.body && JSON.parse(call.body).metadata?.annotations;
    const gate = text ? JSON.parse(text["kubectl-leader/gate"]) : undefined;
    first ??= gate;
    last = gate ?? last;
    const reply = await call.forward();
    if (reply.statusCode < 300 && isStep({ ...call, first, last, gate })) await run.kill();
    await call.relay(reply);
  });
  const kubeconfig = writeKubeconfig(proxy.cluster, { namespace: bed.namespace });
  // The command outlives the proxy, so it goes straight to the server.
  const direct = `--kubeconfig=${bed.kubeconfig}`;
  const words = ["migrate", "deploy/op", "--tls-server-name=kubernetes", "--", ...command, direct];
  const run = bed.spawn(words, { kubeconfig });
  const { code, stderr } = await run.finished(200_000).finally(proxy.close);
  expect(code, stderr).toBe(null);
  return first.id;
}
