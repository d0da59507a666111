import { loadAll } from "js-yaml";
import { fencePolicy } from "../../src/lock/lock-policy.ts";
import type { Json } from "./api.ts";
import { minorOf } from "./binaries.ts";
import type { Cluster, ControlPlane } from "./control-plane.ts";
import { microTime } from "./locks.ts";
import { Sandbox, UNGUARDED } from "./sandbox.ts";
import { until } from "./wait.ts";

export const PREFERENCE = "kubectl-leader/successor";

export const isDeniedByPolicy = (error): boolean =>
  error.status === 403 && error.message.includes("fenced by a migration");
export const isTurnedAway = (error): boolean => error.status === 403 && error.message.includes("for another Pod");

/** For each policy, the marks of a Lease that nobody may take. */
const CANARIES = {
  fences: { labels: { "kubectl-leader/guarded": "true" } },
  successors: { labels: { [PREFERENCE]: "true" }, annotations: { [PREFERENCE]: "2000 2999 only" } },
};
type PolicyName = keyof typeof CANARIES;

/** Installs the plugin's admission policy as a user would, and returns once it is in force. */
export async function withPolicy(plane: ControlPlane): Promise<ControlPlane> {
  await setPolicy(plane.cluster, "apply");
  return plane;
}

/**
 * A migration would install the fence policy on a plane that tests share, at some moment. So it is there from the start,
 * bound as an administrator might: to no namespace, or to all but those of `Sandbox.unguarded`.
 */
export async function withFencePolicy(plane: ControlPlane, guards: "most" | "none"): Promise<ControlPlane> {
  if (minorOf(plane.cluster.version) < 30) return plane;
  const bed = await Sandbox.create(plane.cluster);
  const [policy, binding] = fencePolicy() as Json[];
  const [key, operator] = guards === "most" ? [UNGUARDED, "DoesNotExist"] : ["no-such-label", "Exists"];
  binding.spec.matchResources = { namespaceSelector: { matchExpressions: [{ key, operator }] } };
  await bed.kubectl("create -f -", JSON.stringify({ apiVersion: "v1", kind: "List", items: [policy, binding] }));
  if (guards === "most") await untilDenied(bed, "fences", true);
  await bed.api.delete({ kind: "Namespace", metadata: { name: bed.namespace } });
  await bed.close();
  return plane;
}

/** `fences` alone is what a migration installs. */
export async function setPolicy(cluster: Cluster, verb: "apply" | "delete", only?: PolicyName): Promise<void> {
  const bed = await Sandbox.create(cluster);
  const objects: Json[] = loadAll((await bed.run("manifests policy")).stdout);
  const items = objects.filter(({ metadata }) => metadata.name.endsWith(only ?? ""));
  const done = await bed.kubectl(
    `${verb === "delete" ? "delete --ignore-not-found" : verb} -f -`,
    JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  );
  if (done.code !== 0) throw new Error(done.stderr);
  for (const name of only ? [only] : (Object.keys(CANARIES) as PolicyName[])) {
    await untilDenied(bed, name, verb === "apply");
  }
  await bed.api.delete({ kind: "Namespace", metadata: { name: bed.namespace } });
  await bed.close();
}

async function untilDenied(bed: Sandbox, name: PolicyName, isWanted: boolean): Promise<void> {
  const canary = await bed.locks.lease(name, { holder: "a", metadata: CANARIES[name] });
  const take = () =>
    bed.api.patch(canary, { spec: { holderIdentity: `${performance.now()}`, renewTime: microTime(new Date()) } });
  const isDenied = () =>
    take().then(
      () => false,
      (error) => isDeniedByPolicy(error) || isTurnedAway(error),
    );
  await until(`the policy on ${name}`, async () => (await isDenied()) === isWanted);
  await bed.api.delete(canary);
}
