import { type ControlPlane, startControlPlane } from "../bed/control-plane.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { until } from "../bed/wait.ts";

/** A control plane with the admission policy in force: old electors break into an unattended Lease without it. */
export async function startGuardedPlane(): Promise<ControlPlane> {
  const plane = await startControlPlane();
  const bed = await Sandbox.create(plane.cluster);
  const applied = await bed.kubectl("apply --validate=false -f -", (await bed.run("manifests policy")).stdout);
  if (applied.code !== 0) throw new Error(applied.stderr);
  const metadata = { labels: { "kubectl-leader/guarded": "true" } };
  const canary = await bed.locks.lease("canary", { holder: "a", metadata });
  await until("the policy to be in force", () =>
    bed.api.patch(canary, { spec: { holderIdentity: `${performance.now()}` } }).then(
      () => false,
      (error) => error.status === 403,
    ),
  );
  await bed.close();
  return plane;
}
