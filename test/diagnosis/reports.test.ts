/**
 * Public reports, each rebuilt with other names and in our own words, and named by its repository and number. The right
 * answers are model-labelled.
 */

import { randomUUID } from "node:crypto";
import { describe, expect } from "vitest";
import { exited, runningSince, setContainer, timeAgo } from "../bed/apps.ts";
import { identityOf } from "../bed/locks.ts";
import { unique } from "../bed/names.ts";
import { heldBy } from "../e2e/diagnosis.ts";
import { test } from "../e2e/fixture.ts";
import { appLogging, asks, ELECTS, electorAccount, error, leaderEvent, silentFor } from "./scenes.ts";

const RESTART = /kubectl delete|--evict/;
const leads = (ns) => `${asks(ns, "op")}I0101 successfully acquired lease ${ns}/op\n`;
const lost = (ns) => `I0101 failed to renew lease ${ns}/op: timed out waiting for the condition\n`;
const reading = (ns, why) => error(`error retrieving resource lock ${ns}/op: ${why}`);
const denied = (ns, verb, resource) =>
  `${resource} is forbidden: User "system:serviceaccount:${ns}:default" cannot ${verb} resource "${resource.split(/[. ]/)[0]}" in API group "" in the namespace "${ns}"`;
const LEASE = 'leases.coordination.k8s.io "op"';
const informer = (why) => `E0101 00:00:01.0 1 reflector.go:205] Failed to list *v1.Pod: ${why}\n`;

/** It has restarted once, and leads again. */
const recovered = (before) => ({
  log: (ns, _, isPrevious) => leads(ns) + (isPrevious ? before(ns) : ""),
  async scene(bed, { pod }) {
    await heldBy(bed, "op", pod);
    await setContainer(bed, pod, "main", {
      restartCount: 1,
      state: runningSince(timeAgo(900)),
      lastState: exited(1, 901, 86_400),
    });
  },
  exit: 0,
});
const held = (bed, { pod }) => heldBy(bed, "op", pod);
const expired =
  (seconds) =>
  (bed, { pod }) =>
    bed.locks.lease("op", silentFor(seconds, identityOf(pod)));

/** `says` and `never` are about what `describe` prints, and `exit` is that of `check`. */
const REPORTS = {
  "RamenDR/ramen 225": {
    ...recovered(
      (ns) =>
        `${error('Failed to update lock: Put "https://10.0.0.1/configmaps/op": context deadline exceeded')}${lost(ns)}`,
    ),
    says: [/too slowly/, /Failed to update lock/],
  },
  "VictoriaMetrics/operator 165": {
    ...recovered(
      (ns) =>
        `${error("Failed to update lock: etcdserver: request timed out")}${lost(ns)}{"level":"error","error":"leader election lost"}\n`,
    ),
    says: [/storage/, /etcdserver/],
  },
  "operator-framework/operator-sdk 1813": {
    ...recovered(() => 'ERROR\tcmd\tthe manager exited\t{"error": "leader election lost"}\nmain.main\n'),
    says: [/leader election lost/],
  },
  "labring/endpoints-operator 85": {
    shape: { replicas: 2 },
    log: (ns, index) =>
      index === 0
        ? leads(ns)
        : `${asks(ns, "op")}I0101 lock is held by another and has not yet expired\nI0101 failed to acquire lease ${ns}/op\n`,
    scene: held,
    exit: 0,
    says: [/^\S+ pod \S+ leads\.\n/],
  },
  "chaos-mesh/chaos-mesh 2437": {
    shape: { account: undefined },
    log: (ns) =>
      asks(ns, "op") + error(`error initially creating leader election record: ${denied(ns, "create", "configmaps")}`),
    exit: 5,
    says: [/may not .*create configmaps/],
  },
  "kelseyhightower/kubernetes-the-hard-way 354": {
    shape: ELECTS,
    log: (ns) => asks(ns, "op") + reading(ns, "Unauthorized") + informer("Unauthorized"),
    exit: 5,
    says: [/refuses its credential/],
    never: RESTART,
  },
  "opsnull/follow-me-install-kubernetes-cluster 270": {
    shape: ELECTS,
    log: () => informer("Unauthorized").repeat(5),
    exit: 5,
    says: [/Unauthorized/],
    never: RESTART,
  },
  "kyverno/kyverno 11538": {
    log: (ns) => `${leads(ns)}${reading(ns, "context deadline exceeded")}${lost(ns)}INFO stopped leading\n`,
    scene: expired(3600),
    exit: 5,
    says: [/deadline exceeded/, RESTART],
  },
  "jetstack/navigator 218": {
    log: (ns) => error(`error retrieving resource lock ${ns}/: resource name may not be empty`).repeat(3),
    exit: 5,
    says: [/resource name may not be empty/],
    never: RESTART,
  },
  "kubernetes/client-go 1280": {
    shape: { account: undefined },
    log: (ns) => asks(ns, "op") + reading(ns, denied(ns, "get", LEASE)),
    exit: 5,
    says: [/missing-rights/],
  },
  "fabric8io/kubernetes-client 5733": {
    log: () =>
      `{"message":"Exception occurred while acquiring lock 'LeaseLock: op'","level":"ERROR","stack_trace":"NoClassDefFoundError"}\n`,
    scene: expired(600),
    exit: 5,
    says: [/NoClassDefFoundError/],
    never: RESTART,
  },
  "fabric8io/kubernetes-client 6020": {
    // A lock that a running Pod has let go may as well be one that it takes only now and then.
    isMissed: true,
    log: () => "INFO started\n",
    scene: (bed) =>
      bed.locks.lease("op", silentFor(1800, "", { durationSeconds: 1, manager: "fabric8-kubernetes-client" })),
    exit: 5,
    says: [/^.*nobody leads/],
  },
  "kubernetes-client/csharp 1593": {
    shape: { account: undefined, ...ELECTS },
    log: () => "info: started\n",
    exit: 5,
    says: [/may not get, create, update leases/],
  },
  "strimzi/strimzi-kafka-operator 10866": {
    shape: { replicas: 2 },
    log: (_, index) =>
      index === 0
        ? "INFO leading\n"
        : `ERROR Exception occurred while acquiring lock: ${LEASE}: the object has been modified\n`,
    scene: held,
    exit: 0,
    says: [/^\S+ pod \S+ leads\.\n/],
  },
  "canonical/k8s-snap 1966": {
    log: (ns) =>
      asks(ns, "op") + reading(ns, "the server was unable to return a response in the time allotted").repeat(3),
    scene: expired(120),
    exit: 5,
    says: [/too slowly/],
    never: RESTART,
  },
  "kubernetes/kubernetes 95582": {
    shape: ELECTS,
    log: () => informer("Get https://10.0.0.1/api/v1/pods: x509: certificate signed by unknown authority").repeat(5),
    exit: 5,
    says: [/x509/],
    never: RESTART,
  },
  "apache/apisix-ingress-controller 287": {
    log: (ns) => leads(ns) + lost(ns) + error("Failed to release lock: resource name may not be empty") + leads(ns),
    scene: held,
    exit: 0,
    says: [/^\S+ pod \S+ leads/],
  },
  "kubernetes/client-go 762": {
    ...recovered(() =>
      error('Failed to release lock: Lease.coordination.k8s.io "op" is invalid: spec.leaseDurationSeconds'),
    ),
    says: [/^\S+ pod \S+ leads/],
    never: /rejects its lock/,
  },
  "volcano-sh/volcano 2872": {
    shape: { account: undefined, ...ELECTS },
    log: (ns) => reading(ns, denied(ns, "get", LEASE)).repeat(3),
    exit: 5,
    says: [/missing-rights/, /kubectl create role/],
  },
  "cnwizards/node-wizard 4": {
    ...recovered(
      (ns) =>
        error(`Failed to update lock: Operation cannot be fulfilled on ${LEASE}: the object has been modified`) +
        lost(ns),
    ),
    says: [/has been modified/, /longer/],
  },
  "istio/istio 47792": {
    shape: { replicas: 2 },
    log: (ns) => leads(ns) + lost(ns) + asks(ns, "op"),
    async scene(bed, { pods }) {
      const lease = await bed.locks.lease("op", {
        holder: identityOf(pods[0]),
        durationSeconds: 3600,
        transitions: 90_000,
      });
      for (const turn of [1, 2, 3, 4, 5, 6])
        await leaderEvent(bed, lease, 70 - 10 * turn, `${pods[turn % 2].metadata.name}_${randomUUID()} became leader`);
    },
    exit: 5,
    says: [/flapping/],
  },
  "kubernetes-sigs/controller-runtime 733": {
    shape: { replicas: 2 },
    log: (ns, index) => (index === 0 ? leads(ns) : asks(ns, "op")),
    async scene(bed, { pod, node }) {
      await heldBy(bed, "op", pod);
      await bed.workloads.setNodeReady(node, false);
      await bed.api.delete(pod, 30);
    },
    exit: 0,
    says: [/not Ready/, /--force/],
  },
  "rabbitmq/cluster-operator 1083": {
    ...recovered(
      (ns) =>
        `{"level":"error","msg":"error retrieving resource lock ${ns}/op: Get \\"https://10.0.0.1/${"apis/".repeat(30)}leases/op\\": context deadline exceeded","stacktrace":"${"at main.go:1 ".repeat(90)}"}\n`,
    ),
    says: [/too slowly/, /deadline exceeded/],
  },
  "elastic/beats 26268": {
    shape: { kind: "daemonset", account: undefined, replicas: 3 },
    log: (ns) => asks(ns, "op") + reading(ns, denied(ns, "get", LEASE)),
    exit: 5,
    says: [/missing-rights/],
  },
  "seal-io/walrus 1024": {
    shape: { account: undefined, replicas: 2 },
    log: (ns) =>
      `10:00:00\tE\terror retrieving resource lock ${ns}/op: ${denied(ns, "get", LEASE)}\nlog.ErrorS\n\tdelegate.go:208\n`,
    exit: 5,
    says: [/missing-rights/, /is forbidden/],
  },
};

describe.concurrent("the report", () => {
  test.for(Object.keys(REPORTS))("%s", async (name, { bed, onTestFinished }) => {
    const { shape, log, scene, exit, says, never = /^$/, isMissed } = REPORTS[name];
    const logging = (index, isPrevious) => log(bed.namespace, index, isPrevious);
    const app = await appLogging({ bed, onTestFinished }, logging, {
      name: unique("op"),
      account: await electorAccount(bed),
      ...shape,
    });
    await scene?.(bed, app);
    const [check, { stdout }] = await Promise.all([bed.run("check"), bed.run(`describe ${app.name}`)]);
    if (isMissed) return expect(check.code, "it is no longer missed, so unmark it").not.toBe(exit);
    expect(check.code, stdout).toBe(exit);
    for (const pattern of says) expect(stdout).toMatch(pattern);
    expect(stdout).not.toMatch(never);
  });
});
