/** A rename and its revert through Argo CD's own controller, with a watcher and no hooks. */

import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { startArgoCD } from "../bed/argocd.ts";
import { PLUGIN_IMAGE } from "../bed/nodes/images.ts";
import { workloadOf } from "../bed/nodes/manifests.ts";
import { until } from "../bed/wait.ts";
import { installGatePolicy, manifestsOf, untilAtRest } from "../bed/watcher.ts";
import { expectVersions } from "../e2e/rollout-fixture.ts";
import { NEW, OLD, test } from "../nodes/fixture.ts";

test("Argo CD syncs a rename and its revert, prunes no gate and sees no drift", async ({
  bed,
  elsewhere,
  annotate,
}) => {
  const repository = mkdtempSync(join(bed.cluster.dir, "repository-"));
  const git = (...words) =>
    bed.exec(["git", "-C", repository, "-c", "user.name=a", "-c", "user.email=a@bed.invalid", ...words]);
  const commit = async (file, items) => {
    writeFileSync(join(repository, file), JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    await git("add", ".");
    await git("commit", "--message", file);
  };
  await git("init");
  await commit("op.json", [workloadOf(OLD)]);
  await commit("watcher.json", await manifestsOf(bed, `watcher -n ${bed.namespace} --image ${PLUGIN_IMAGE}`));
  await installGatePolicy(bed);

  const argo = await startArgoCD(elsewhere, repository, bed.namespace);
  const untilSynced = async () => {
    const revision = (await git("rev-parse", "HEAD")).trim();
    await argo.refresh();
    const isDone = ({ sync, health }) =>
      sync?.revision === revision && sync.status === "Synced" && health?.status === "Healthy";
    await until("the sync", async () => isDone(await argo.status()), 180_000).catch(argo.explain);
  };
  await untilSynced();
  const { id } = await untilAtRest(bed, "old");

  await commit("op.json", [workloadOf(NEW)]);
  await untilSynced();
  expect(await untilAtRest(bed, "new")).toMatchObject({ id });
  await git("revert", "--no-edit", "HEAD");
  await untilSynced();
  expect(await untilAtRest(bed, "old")).toMatchObject({ id });
  await expectVersions(bed.judge, "v1", "v2", "v1");

  await untilSynced();
  const { resources, history } = await argo.status();
  expect(resources.filter(({ name, status }) => name.includes("-gate.") || status !== "Synced")).toEqual([]);
  // A self-heal would not be a fourth entry, but it would be the last operation.
  expect(history).toHaveLength(3);
  expect((await argo.status()).operationState.operation.sync.resources).toBeUndefined();
  await annotate(`no leader for ${bed.judge.verdict().noLeaderSeconds.toFixed(1)} s in all`);
});
