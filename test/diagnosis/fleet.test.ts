/** A fleet by workload: the overview, a Pod's part, selectors and tables that fit. */

import { describe, expect } from "vitest";
import { crashLooping, createApp, setContainer } from "../bed/apps.ts";
import { identityOf } from "../bed/locks.ts";
import { unique } from "../bed/names.ts";
import { exits, ls, namesOf } from "../e2e/checks.ts";
import { codesOf, described, healthy, heldBy } from "../e2e/diagnosis.ts";
import { test } from "../e2e/fixture.ts";
import { appLogging, asks } from "./scenes.ts";

/** A Deployment whose first Pod leads, with a label that no other test's has. */
async function operator(bed, name, nodes, { team = bed.namespace, durationSeconds = 50, ...shape } = {}) {
  const app = await createApp(bed, { name, nodes, ...shape });
  await bed.api.patch(app.workload, { metadata: { labels: { team } } });
  await bed.locks.lease(name, { holder: identityOf(app.pods[0]), durationSeconds });
  return app;
}
const nodesFor = (bed, count) => Promise.all(Array.from({ length: count }, () => bed.workloads.node()));
const screen = async (bed, args, columns) =>
  exits(0, await bed.run(args, { terminal: true, columns, env: { NO_COLOR: "1" } }))
    .trimEnd()
    .split("\r\n");

describe.concurrent("the overview", () => {
  test("gives each workload's standbys and gap, and remarks that fail no check", async ({ bed }) => {
    const [a, b] = await nodesFor(bed, 2);
    const containers = [{ name: "main", args: ["--leader-elect-retry-period", "2s"] }];
    const spread = await operator(bed, "spread", [a, b], { containers });
    await operator(bed, "alone", [a]);
    await operator(bed, "huddled", [a, a]);
    await operator(bed, "slow", [a, b], { durationSeconds: 137 });
    const broken = await operator(bed, "broken-standby", [a, b]);
    await setContainer(bed, broken.pods[1], "main", crashLooping());

    const { items } = await described(bed, "");
    const failovers = Object.fromEntries(items.map(({ object, failover }) => [object.name, failover]));
    expect(failovers).toMatchObject({
      spread: {
        standbys: [{ name: spread.pods[1].metadata.name, node: b.metadata.name }],
        gapSeconds: 52,
        remarks: [],
      },
      alone: { standbys: [], remarks: ["no-standby", "slow-failover"] },
      "broken-standby": { standbys: [] },
      huddled: { remarks: ["one-node", "slow-failover"] },
      slow: { gapSeconds: 169, remarks: ["slow-failover"] },
    });
    expect(
      (await described(bed, `-A --workload-selector team=${bed.namespace}`)).items.map((it) => it.failover),
    ).toEqual(Object.values(failovers));
    expect(exits(0, await bed.run("describe"))).toContain(
      "\nNo standby (2): alone, broken-standby.\nAll on one node (1): huddled.\n",
    );

    const metrics = exits(0, await bed.run("check -o prometheus"));
    const labels = (name) => `kind="deployment",namespace="${bed.namespace}",name="${name}"`;
    expect(metrics).toContain(`workload_standbys{${labels("alone")}} 0\n`);
    expect(metrics).toContain(`workload_node_standbys{${labels("spread")},node="${b.metadata.name}"} 1\n`);
    expect(metrics).toContain(`workload_failover_seconds{${labels("slow")}} 169\n`);
  });

  test("does not take Pods that it may not list for no standby", async ({ bed }) => {
    await operator(bed, "op", await nodesFor(bed, 2));
    const rights = [
      { verbs: ["get", "list"], resources: ["leases"] },
      { verbs: ["get"], resources: ["pods"] },
    ];
    const { items } = await described(bed, "", await bed.account(...rights));
    expect(items.map(({ failover }) => failover)).toEqual([null]);
  });

  test("of 40 operators names those with no standby on its last screen", async ({ bed }) => {
    const nodes = await nodesFor(bed, 2);
    const names = Array.from({ length: 40 }, (_, index) => `widget-${index}-controller-manager`);
    const lonely = names.filter((_, index) => index % 4 === 0);
    await Promise.all(
      names.map((name) => operator(bed, name, lonely.includes(name) ? [nodes[0]] : nodes, { durationSeconds: 45 })),
    );
    const lines = await screen(bed, `describe -A --workload-selector team=${bed.namespace}`, 80);
    expect(lines.filter((line) => line.length > 80 && !line.includes("kubectl "))).toEqual([]);
    expect(lines.indexOf("")).toBe(41);
    expect(lines.slice(41).length).toBeLessThan(24);
    expect(
      lines
        .slice(41)
        .join()
        .match(/(?<=\/)widget-\d+-controller-manager(?=[,.])/g)
        ?.sort(),
    ).toEqual(lonely.sort());
  });
});

describe.concurrent("describe pod/NAME", () => {
  test("says what it leads, and what its log waits for", async ({ bed, onTestFinished }) => {
    const log = (index) => (index === 1 ? asks(bed.namespace, "op") : "");
    const { pods } = await appLogging({ bed, onTestFinished }, log, { replicas: 3 });
    await heldBy(bed, "op", pods[0]);
    const names = pods.map(({ metadata }) => `pod/${metadata.name}`);
    const answers = await Promise.all(
      names.map(async (name) => exits(0, await bed.run(`describe ${name}`)).split("\n")[0]),
    );
    expect(answers).toEqual([
      `${names[0]} leads under lease/op.`,
      `${names[1]} waits for lease/op.`,
      `${names[2]} probably waits for lease/op.`,
    ]);
    expect(await described(bed, names[1])).toMatchObject({ leads: [], waitsFor: [{ name: "op", guess: false }] });
  });

  test("knows a Pod with no controller, one with no part, and one that is missing", async ({ bed }) => {
    const [leader, other] = [await bed.workloads.pod(), await bed.workloads.pod()];
    await heldBy(bed, "op", leader);
    expect(await described(bed, `Po/${leader.metadata.name}`)).toMatchObject({ leads: [{ name: "op" }] });
    expect(exits(0, await bed.run(`describe pod/${other.metadata.name}`))).toContain("neither leads nor waits");
    expect(exits(1, await bed.run("describe pod/nobody"))).toContain("no pod/nobody in namespace");
  });
});

test.concurrent("--workload-selector chooses by a workload's labels, and -l by a lock's", async ({ bed }) => {
  const [nodes, team] = [await nodesFor(bed, 1), unique("team")];
  await operator(bed, "ours", nodes, { team });
  const theirs = await createApp(bed, { name: "theirs", nodes });
  await bed.api.patch(theirs.workload, { metadata: { labels: { team: "other" } } });
  await bed.locks.lease("theirs", { holder: identityOf(theirs.pods[0]), renewedSecondsAgo: 600 });
  await setContainer(bed, theirs.pods[0], "main", crashLooping());

  expect(namesOf(await ls(bed, `-A --workload-selector team=${team}`))).toEqual(["ours"]);
  expect(namesOf(await ls(bed, `-l team=${team}`))).toEqual([]);
  expect(await healthy(bed, `-A --workload-selector team=${team}`)).toMatchObject({ locks: 1 });
  expect(codesOf(JSON.parse((await bed.run("check --workload-selector team=other -o json")).stdout))).toEqual([
    "no-leader",
  ]);
  expect(exits(1, await bed.run("check --workload-selector team=misspelt"))).toContain("matches team=misspelt");
  expect(exits(1, await bed.run("ls --workload-selector team=(("))).toContain("the server rejects the selector");
});

describe.concurrent("ls", () => {
  test("shows the workload and the node where a terminal has room, and never in a pipe", async ({ bed }) => {
    await operator(bed, "orders-operator", await nodesFor(bed, 1));
    const titles = (line) => line.split(/ +/).join(" ");
    const usual = "NAME STYLE STATE HOLDER OWNERS HELD RENEWED AGE";
    expect(titles(exits(0, await bed.run("ls")).split("\n")[0])).toBe(usual);
    expect(titles((await screen(bed, "ls", 160))[0])).toBe(`${usual} NODE WORKLOAD`);
    expect(titles((await screen(bed, "ls", 80))[0])).not.toMatch(/NODE|WORKLOAD/);
  });

  test("prints custom columns", async ({ bed }) => {
    await operator(bed, "op", await nodesFor(bed, 1));
    await bed.locks.lease("free", { holder: "" });
    const columns = "-o custom-columns=NAME:.metadata.name,APP:{.holder.workload}";
    expect(exits(0, await bed.run(`ls ${columns}`))).toBe("NAME   APP\nfree   <none>\nop     deployment/op\n");
    expect(exits(0, await bed.run(`ls op ${columns} --no-headers`))).toBe("op   deployment/op\n");
    await bed.spawn(`ls op -w ${columns}`).printed(/op +deployment\/op/);
    expect(exits(1, await bed.run("ls -o custom-columns=NAME"))).toContain("each column needs a title and a path");
  });

  test("-A -w fits 80 columns, also when a failover comes", async ({ bed }) => {
    const name = "cert-manager-cainjector-leader-election";
    const { pods } = await operator(bed, name, await nodesFor(bed, 2));
    const options = { terminal: true, columns: 80, env: { NO_COLOR: "1" } };
    const watching = bed.spawn(`ls -A -w --workload-selector team=${bed.namespace}`, options);
    await watching.printed(/Held/);
    await bed.api.patch(await bed.locks.get("Lease", name), { spec: { holderIdentity: identityOf(pods[1]) } });
    await watching.printed(/failover from/);
    const { stdout } = await watching.kill();
    expect(stdout.split("\r\n").filter((line) => line.length > 80 && !/^(note|warning)|kubectl /.test(line))).toEqual(
      [],
    );
  });
});
