import { describe, expect } from "vitest";
import { crashLooping, createApp, setContainer } from "../bed/apps.ts";
import { identityOf } from "../bed/locks.ts";
import { exits, ls, namesOf } from "../e2e/checks.ts";
import { codesOf, healthy, heldBy } from "../e2e/diagnosis.ts";
import { test } from "../e2e/fixture.ts";
import { withRole } from "../e2e/roles.ts";

const ESCAPE = "\u001b";
const app = async (bed, name) => createApp(bed, { name, nodes: [await bed.workloads.node()] });

describe.concurrent("ls", () => {
  test("takes locks and workloads, a template and an order", async ({ bed, elsewhere }) => {
    const { pods, name } = await app(bed, "op");
    await heldBy(elsewhere, "far", pods[0]);
    await bed.locks.lease("a", { holder: "", transitions: 10 });
    await bed.locks.lease("b", { holder: "", transitions: 9 });
    expect(namesOf(await ls(bed, `Lease/a ${name}`))).toEqual(["a", "far"]);
    const run = await bed.run(["ls", "--sort-by=.transitions", "-o", 'jsonpath={range .items[*]}{.name}{"\\n"}{end}']);
    expect(exits(0, run)).toBe("b\na\n");
    expect(exits(1, await bed.run("ls missing"))).toContain("no lock named missing");
    expect(exits(1, await bed.run("ls a -A"))).toContain("use -n instead of -A");
    expect(exits(1, await bed.run("ls -o jsonpath={.items"))).toContain("not closed");

    const watching = bed.spawn(["ls", "a", "-w", "-o", "jsonpath={.name}={.state};"]);
    await watching.printed(/a=Free;/);
    for (const lock of ["b", "a"])
      await bed.api.patch(await bed.locks.get("Lease", lock), { spec: { holderIdentity: "vm" } });
    await watching.printed(/^a=Free;a=\w+;$/);
  });

  test("colours the states that need attention, only on a terminal that wants it", async ({ bed }) => {
    await bed.locks.lease("expired", { holder: "vm", renewedSecondsAgo: 600 });
    await bed.locks.lease("free", { holder: "" });
    const coloured = exits(0, await bed.run("ls", { terminal: true }));
    expect(coloured.split(ESCAPE).slice(1, 3)).toEqual(["[31mExpired", expect.stringContaining("Free")]);
    expect(exits(0, await bed.run("ls", { terminal: true, env: { NO_COLOR: "1" } }))).not.toContain(ESCAPE);
  });
});

test("a namespace or a node that does not exist is said so", async ({ bed }) => {
  expect(exits(0, await bed.run("ls -n nowhere"))).toContain("which does not exist");
  expect(exits(1, await bed.run("ls -A --node nowhere"))).toContain("there is no node nowhere");
  for (const command of ["check", "describe", "describe op", "who deploy/op", "prune"]) {
    expect(exits(1, await bed.run(`${command} -n nowhere`))).toContain("there is no namespace nowhere");
  }
});

test("describe puts the troubled workload first, and sums up thirty buckets", async ({ bed }) => {
  const [fine, broken] = [await app(bed, "autoscaler"), await app(bed, "webhook")];
  for (let bucket = 0; bucket < 30; bucket++) {
    await heldBy(bed, `autoscaler.${bucket}-of-30`, fine.pods[0]);
    await bed.locks.lease(`webhook.${bucket}-of-30`, { holder: identityOf(broken.pods[0]), renewedSecondsAgo: 600 });
  }
  await setContainer(bed, broken.pods[0], "main", crashLooping());
  const overview = exits(0, await bed.run("describe"));
  expect(overview).toMatch(/\ndeployment\/webhook +Expired +<none> +30 +no-leader .*\ndeployment\/autoscaler +Held /);
  expect(overview).toMatch(/kubectl leader describe deployment\/webhook .*\n$/);
  expect(exits(0, await bed.run(`describe ${fine.name}`))).toMatch(
    /^.* leads\.\n\n.* has 30 locks:\n +30 locks Held by .*\n.*leader ls .*\n$/,
  );
  for (const [code, command] of [
    [0, `describe ${broken.name}`],
    [5, "check"],
  ]) {
    const text = exits(code, await bed.run(command));
    expect(text).toContain("29 more locks");
    expect(text.split("\n").length).toBeLessThan(30);
  }
});

test("--strict fails when rights hide anything, even what cannot change the verdict", async ({ bed }) => {
  await heldBy(bed, "op", (await app(bed, "op")).pods[0]);
  await healthy(bed, "--strict");
  const { kubeconfig } = await withRole(bed, "read");
  await healthy(bed, "", { kubeconfig });
  const run = await bed.run("check --strict -o json", { kubeconfig });
  exits(5, run);
  expect(codesOf(JSON.parse(run.stdout))).toEqual(["unseen"]);
});
