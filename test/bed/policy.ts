import type { ControlPlane } from "./control-plane.ts";
import { Sandbox } from "./sandbox.ts";
import { until } from "./wait.ts";

export const isDeniedByPolicy = (error): boolean =>
  error.status === 403 && error.message.includes("fenced by a migration");

/** Installs the plugin's admission policy as a user would, and returns once it is in force. */
export async function withPolicy(plane: ControlPlane): Promise<ControlPlane> {
  const bed = await Sandbox.create(plane.cluster);
  const applied = await bed.kubectl("apply -f -", (await bed.run("manifests policy")).stdout);
  if (applied.code !== 0) throw new Error(applied.stderr);
  const metadata = { labels: { "kubectl-leader/guarded": "true" } };
  const canary = await bed.locks.lease("canary", { holder: "a", metadata });
  const take = () => bed.api.patch(canary, { spec: { holderIdentity: `${performance.now()}` } });
  await until("the policy to be in force", () => take().then(() => false, isDeniedByPolicy));
  await bed.close();
  return plane;
}
