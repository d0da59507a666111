import { loadAll } from "js-yaml";
import type { Json } from "./api.ts";
import type { Cluster, ControlPlane } from "./control-plane.ts";
import { microTime } from "./locks.ts";
import { Sandbox } from "./sandbox.ts";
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

/** `fences` alone is what releases before `--to` installed. */
export async function setPolicy(cluster: Cluster, verb: "apply" | "delete", only?: PolicyName): Promise<void> {
  const bed = await Sandbox.create(cluster);
  const objects: Json[] = loadAll((await bed.run("manifests policy")).stdout);
  const items = objects.filter(({ metadata }) => metadata.name.endsWith(only ?? ""));
  const done = await bed.kubectl(`${verb} -f -`, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  if (done.code !== 0) throw new Error(done.stderr);
  for (const name of only ? [only] : (Object.keys(CANARIES) as PolicyName[])) {
    const canary = await bed.locks.lease(name, { holder: "a", metadata: CANARIES[name] });
    const take = () =>
      bed.api.patch(canary, { spec: { holderIdentity: `${performance.now()}`, renewTime: microTime(new Date()) } });
    const isDenied = () =>
      take().then(
        () => false,
        (error) => isDeniedByPolicy(error) || isTurnedAway(error),
      );
    await until(`the policy on ${name}`, async () => (await isDenied()) === (verb === "apply"));
  }
  await bed.api.delete({ kind: "Namespace", metadata: { name: bed.namespace } });
  await bed.close();
}
