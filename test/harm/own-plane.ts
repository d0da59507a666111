import { startRolloutPlane } from "../bed/rollouts/plane.ts";
import { RolloutSandbox } from "../bed/rollouts/sandbox.ts";

/** For a test that changes the whole cluster: a control plane of its own, on which `app` leads. */
export async function deployOnOwnPlane(app, onTestFinished): Promise<RolloutSandbox> {
  const plane = await startRolloutPlane();
  const bed = await RolloutSandbox.create(plane.cluster);
  onTestFinished(() => bed.close().then(plane.stop));
  await bed.grant("op", { verbs: ["get", "create", "update"], resources: ["leases"] });
  await bed.deploy(app);
  return bed;
}
