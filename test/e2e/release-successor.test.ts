/** Choosing who leads next, against the real admission policy. */

import { afterAll, beforeAll, describe, expect, inject } from "vitest";
import { minorOf } from "../bed/binaries.ts";
import { startControlPlane } from "../bed/control-plane.ts";
import { ELECTION_ANNOTATION, microTime } from "../bed/locks.ts";
import { isTurnedAway, PREFERENCE, setPolicy } from "../bed/policy.ts";
import { Sandbox } from "../bed/sandbox.ts";
import { isWrite } from "../soak/faults.ts";
import { exits, expectHandover, refused } from "./checks.ts";
import { test as base, through } from "./fixture.ts";

const { version } = inject("cluster");
let plane;

// The policy is cluster-wide, and other tests depend on there being none.
const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
  async bed({}, use) {
    const bed = await Sandbox.create(plane.cluster);
    await use(bed);
    await bed.close();
  },
});

/** A leader and a standby on one Node, and on another a Pod that competes only if `competes`. */
async function replicas(bed, { competes = true, ...options } = {}) {
  const [owner, node] = await Promise.all([bed.workloads.replicaSet(), bed.workloads.node()]);
  const [first, second, third] = await Promise.all(
    [node, node, undefined].map((on) => bed.workloads.pod({ owner, node: on })),
  );
  const leader = await bed.leader("leader", "op", { ...options, pod: first });
  await bed.elector("standby", "op", { ...options, pod: second });
  if (competes) await bed.elector("chosen", "op", { ...options, pod: third });
  return { leader, leaderPod: first, node: node.metadata.name, chosen: `pod/${third.metadata.name}` };
}

/** Does the kubelet's part, if the Pod has been evicted. */
async function endIfEvicted(bed, { leader, leaderPod }) {
  if (!(await bed.api.get(leaderPod)).metadata.deletionTimestamp || !leader.running) return;
  await leader.kill();
  await bed.workloads.endPod(leaderPod);
}

describe.skipIf(minorOf(version) < 30)("choosing a successor", () => {
  afterAll(() => plane?.stop());
  beforeAll(async () => {
    plane = await startControlPlane({ version });
    await setPolicy(plane.cluster, "apply", "fences");
  });

  test("with only the policy that a migration installs, --to is refused, and --node fails if its Node wins", async ({
    bed,
  }) => {
    const { chosen, node } = await replicas(bed, { competes: false });
    expect(await refused(bed, `release op --force --to ${chosen}`)).toMatch(
      /not installed\n.*kubectl leader manifests policy/,
    );
    expect(exits(1, await bed.run(`release --node ${node} --force`))).toContain(`is held on node ${node} again`);
    await expectHandover(bed, "leader", "standby");
  });

  describe.concurrent("with the policy", () => {
    beforeAll(() => setPolicy(plane.cluster, "apply"));

    test.for(["lease", "configmap+lease"])("--to picks the Pod that takes a %s", async (style, { bed }) => {
      const { chosen } = await replicas(bed, { style });
      const run = await bed.run(`release op --force --to ${chosen} -o json`);
      exits(0, run);
      expect(JSON.parse(run.stdout).locks).toMatchObject([{ name: "op", style, outcome: "released" }]);
      await expectHandover(bed, "leader", "chosen");
      const { metadata } = await bed.locks.get(style === "lease" ? "Lease" : "ConfigMap", "op");
      expect({ ...metadata.labels, ...metadata.annotations }).not.toHaveProperty([PREFERENCE]);
    });

    test("--node keeps out that Node's other Pod", async ({ bed }) => {
      const { node } = await replicas(bed);
      exits(0, await bed.run(`release --node ${node} --force`));
      await expectHandover(bed, "leader", "chosen");
    });

    test("a chosen Pod that never competes is reported, and another leads", async ({ bed }) => {
      const { chosen } = await replicas(bed, { competes: false });
      expect(exits(1, await bed.run(`release op --force --to ${chosen}`))).toContain("did not take lease/op in time");
      await expectHandover(bed, "leader", "standby");
    });

    test("R9: nor does a free lock that the chosen Pod does not take exit 0, or a Pod that is not there", async ({
      bed,
    }) => {
      const { metadata } = await bed.workloads.pod();
      await bed.locks.lease("op", { holder: "" });
      expect(exits(4, await bed.run(`release op --to ${metadata.name} --successor-timeout=2s`))).toContain(
        "nobody is competing",
      );
      expect(exits(1, await bed.run("release op --to nobody"))).toContain("nobody");
    });

    // The chosen Pod never competes, so only a lapse can give the lock a leader.
    test.for([
      ["the preference", "--evict", /"kubectl-leader\/successor":"2/, ["leader"]],
      ["the eviction", "--evict", /"Eviction"/, ["leader", "standby"]],
      ["the fence", "--force", /releasing/, ["leader", "standby"]],
      ["the opening", "--evict", /"holderIdentity":""/, ["leader", "standby"]],
      ["the removal of the preference", "--force", /"kubectl-leader\/successor":null/, ["leader", "standby"]],
    ] as const)(
      "killed after %s, someone leads with no further command",
      async ([, flag, write, leaders], { bed, onTestFinished }) => {
        const app = await replicas(bed, { competes: false });
        let plugin;
        const options = await through(bed, onTestFinished, async (call) => {
          const reply = await call.forward();
          const isApplied = isWrite(call) && !call.url.searchParams.has("dryRun") && reply.statusCode < 300;
          await (isApplied && write.test(call.body) ? plugin.kill() : call.relay(reply));
          if (isApplied) await endIfEvicted(bed, app);
        });
        plugin = bed.spawn(`release op ${flag} --to ${app.chosen}`, options);
        expect((await plugin.finished()).signal, plugin.stderr).toBe("SIGKILL");
        await expectHandover(bed, ...leaders);
        if (leaders.length > 1) return;
        await app.leader.kill();
        await expectHandover(bed, "leader", "standby");
      },
    );

    const at = (seconds) => new Date(Date.now() + seconds * 1000);
    const window = (rule) => `${at(-10).toISOString()} ${at(600).toISOString()} ${rule}`;
    const shifted = (seconds) => () => microTime(at(seconds));
    const now = shifted(0);
    const python = () => now().replace("T", " ").slice(0, -1);

    test.for([
      ["another host", "only host/a", "b_1", now, true],
      ["the host", "only pod/x host/a", "a_1", now, false],
      ["an excluded host", "not node/n host/a", "a", now, true],
      ["any other", "not node/n host/a", "b", now, false],
      ["the holder's own renewal", "only host/a", "holder", now, false],
      ["a release", "only host/a", "", now, false],
      ["a clock that is far behind", "only host/a", "b", shifted(-3600), false],
      ["a clock that is far ahead", "only host/a", "b", shifted(3600), false],
      ["Python's form of the time", "only host/a", "b", python, true],
      ["a record with no time", "only host/a", "b", () => undefined, false],
      ["anyone, under a damaged preference", "", "b", now, false],
    ] as const)("the policy on %s", async ([, rule, holderIdentity, time, isDenied], { bed }) => {
      const metadata = { labels: { [PREFERENCE]: "true" }, annotations: { [PREFERENCE]: rule ? window(rule) : "?" } };
      const lock = await bed.locks.annotated("ConfigMap", "op", { holderIdentity: "holder" }, { metadata });
      // It drops our annotation, as Python's client can.
      const annotations = {
        [ELECTION_ANNOTATION]: JSON.stringify({ holderIdentity, renewTime: time() }),
        [PREFERENCE]: null,
      };
      const taken = bed.api.patch(lock, { metadata: { annotations } });
      expect(
        await taken.then(
          () => false,
          (error) => isTurnedAway(error) || error,
        ),
      ).toBe(isDenied);
    });
  });
});
