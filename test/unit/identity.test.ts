import { expect, test } from "vitest";
import { fitsWorkload, hostnamesOf, hostOf, isPerProcess } from "../../src/lock/identity.ts";
import { UUID } from "./lock-samples.ts";

const POD = "web-6c9f7d-x2k4p";
const PROVISIONER = "1767225600123-4821-disk-csi-example-com";

test.each([
  ["client-go", `${POD}_${UUID}`, POD, true],
  ["client-go on the host network", `ip-10-0-1-7.ec2.internal_${UUID}`, "ip-10-0-1-7.ec2.internal", true],
  ["a UUID after a dash", `${POD}-${UUID}`, POD, true],
  ["a suffix that is no UUID", `${POD}_controller`, POD, false],
  ["cert-manager", `${POD}-external-cert-manager-controller`, POD, false],
  ["a Pod's name", "pg-main-0", "pg-main-0", false],
  ["a CSI sidecar", "ip-10-0-1-7-ec2-internal", "ip-10-0-1-7-ec2-internal", false],
  ["external-provisioner, left whole", PROVISIONER, PROVISIONER, false],
  ["a bare UUID, left whole", UUID, UUID, true],
  ["kube-lease-manager", "Zq3RkT0aLm9XbV7cYw2NpE5sHd8JuF1g", undefined, false],
  ["a fence", "kubectl-leader/run1", undefined, false],
  ["nobody", "", undefined, false],
  ["a path", "../secrets", undefined, false],
  ["a field selector", "web-0,spec.nodeName=a", undefined, false],
  ["a line break", "web-0\n", undefined, false],
  ["a name that is too long", "a".repeat(254), undefined, false],
])("identity: %s", (_, identity, host, perProcess) => {
  expect([hostOf(identity), isPerProcess(identity)]).toEqual([host, perProcess]);
});

test.each([
  ["ip-10-0-1-7.ec2.internal", true],
  ["ip-10-0-1-7-ec2-internal", true],
  ["ip-10-0-1-7", true],
  ["ip-10-0-1", false],
])("%s names the Node ip-10-0-1-7.ec2.internal: %s", (host, expected) => {
  expect(hostnamesOf("ip-10-0-1-7.ec2.internal").includes(host)).toBe(expected);
});

test.each([
  ["deployment", POD, true],
  ["deployment", "web-7d4b9c8f65-q8r2m", true],
  ["deployment", "web-x2k4p", false],
  ["deployment", "web-api-6c9f7d-x2k4p", false],
  ["deployment", "web-agent-x2k4p", false],
  ["deployment", "web-6c9f7d-node1", false],
  ["deployment", "webs-6c9f7d-x2k4p", false],
  ["statefulset", "web-0", true],
  ["statefulset", "web-12", true],
  ["statefulset", "web-", false],
  ["statefulset", "web-db-0", false],
  ["statefulset", "web-x2k4p", false],
  ["daemonset", "web-x2k4p", true],
  ["daemonset", POD, false],
  ["daemonset", "web-0", false],
  ["daemonset", UUID, false],
])("%s/web would name a Pod %s: %s", (kind, host, expected) => {
  expect(fitsWorkload(host, { kind, namespace: "shop", name: "web" })).toBe(expected);
});

test.each([45, 46, 47, 52, 56, 57, 58, 63])(
  "a Deployment's name of %i characters fits its Pods' cut names",
  (length) => {
    const name = "a".repeat(length);
    const host = `${`${name}-7d4b9c8f65-`.slice(0, 58)}x2k4p`;
    expect(fitsWorkload(host, { kind: "deployment", namespace: "shop", name })).toBe(true);
    expect(fitsWorkload(host, { kind: "deployment", namespace: "shop", name: `b${name.slice(1)}` })).toBe(false);
  },
);
