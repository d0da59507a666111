/** One healthy cluster with the locks of real projects. */

import { execFileSync } from "node:child_process";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startControlPlane } from "../bed/control-plane.ts";
import { promtool } from "../bed/debian.ts";
import { exits, ls } from "../e2e/checks.ts";
import { healthy } from "../e2e/diagnosis.ts";
import { fillWithProjects } from "./project-cluster.ts";
import { NOT_ELECTIONS, PROJECTS } from "./projects.ts";

let plane;
let filled;
let bed;

beforeAll(async () => {
  plane = await startControlPlane();
  filled = await fillWithProjects(plane.cluster);
  bed = filled.system;
});

afterAll(async () => {
  await filled?.close();
  await plane?.stop();
});

async function twoAtATime(items, act) {
  const queue = items.values();
  await Promise.all(
    [1, 2].map(async () => {
      for (const item of queue) await act(item);
    }),
  );
}

describe.for(["with", "without"])("%s logs", (logs) => {
  beforeAll(() => {
    filled.state.hasLogs = logs === "with";
  });

  test("nine holders in ten are traced to their Pod, and none to another", async () => {
    const items = await ls(bed, "-A");
    expect(PROJECTS.length).toBeGreaterThanOrEqual(30);
    expect(items.map(({ state }) => state)).toEqual(filled.expected.map(() => "Held"));
    const results = filled.expected.map((lock) => {
      const { holder } = items.find(({ namespace, name }) => namespace === lock.namespace && name === lock.name);
      return { ...lock, ...holder, got: holder.pod?.name, pod: lock.pod };
    });
    expect(results.filter(({ got, pod }) => got && got !== pod)).toEqual([]);
    expect(results.filter(({ certain, identity, pod }) => certain && !identity.includes(pod))).toEqual([]);
    const missed = results.filter(({ got }) => !got).map(({ name }) => name);
    console.log(
      `${logs} logs: ${results.length - missed.length} of ${results.length} traced; not ${missed.join(", ")}`,
    );
    expect(missed.length).toBeLessThanOrEqual(results.length / 10);
  });

  test("check finds nothing in the cluster, in any namespace, or in any workload", { timeout: 600_000 }, async () => {
    await healthy(bed, "-A --strict");
    await twoAtATime(filled.namespaces, (namespace) => healthy(bed, `-n ${namespace}`));
    await twoAtATime(filled.workloads, ({ namespace, name }) => healthy(bed, `${name} -n ${namespace}`));
  });
});

test("one namespace, and one lock, give the holders that the whole cluster gives", async () => {
  filled.state.hasLogs = true;
  const holders = (items) => items.map(({ name, holder }) => ({ name, holder }));
  const here = holders((await ls(bed, "-A")).filter(({ namespace }) => namespace === "kube-system"));
  expect(holders(await ls(bed))).toEqual(here);
  await twoAtATime(here, async (lock) => expect(holders(await ls(bed, lock.name))).toEqual([lock]));
});

test("heartbeats, memberships and mutexes show only with --show-all, as what they are", async () => {
  const others = (await ls(bed, "-A --show-all")).filter(
    ({ type, name }) => type !== "election" && !name.startsWith("apiserver-"),
  );
  const brief = (namespace, type) => `${namespace} ${type}`;
  expect(others.map(({ namespace, type }) => brief(namespace, type)).sort()).toEqual(
    NOT_ELECTIONS.map(({ namespace, what }) => brief(namespace, what)).sort(),
  );
  expect(exits(0, await bed.run("ls -n cluster1 --show-all"))).toMatch(/TYPE\n.*managed-cluster-lease .* heartbeat\n/);
});

test("describe with no argument has a line for each workload that takes part in an election", async () => {
  const text = exits(0, await bed.run("describe -n cert-manager"));
  expect(text).toMatch(
    /^WORKLOAD .*\ndeployment\/cert-manager +Held .*\ndeployment\/cert-manager-cainjector +Held .*\n\n(?:.*\n)*No problems/,
  );
  expect(text).toContain("kubectl leader describe deployment/cert-manager -n cert-manager");
});

test.for([80, 100, 160])("ls -A and describe fit a terminal of %d columns", async (columns) => {
  for (const command of ["ls -A", "describe", "describe -A"]) {
    const lines = exits(0, await bed.run(command, { terminal: true, columns })).split("\r\n");
    expect(lines.filter((line) => line.length > columns && !/^ +kubectl /.test(line))).toEqual([]);
  }
});

test("promtool accepts the metrics", { timeout: 600_000 }, async () => {
  const input = exits(0, await bed.run("check -A -o prometheus"));
  expect(input).toContain(
    'kubectl_leader_lock_state{namespace="kube-system",kind="lease",name="kube-scheduler",state="Held"} 1',
  );
  expect(input).toContain("\nkubectl_leader_findings 0\n");
  execFileSync(promtool(), ["check", "metrics"], { input });
});
