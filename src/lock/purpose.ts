/** Tells the Leases that nobody competes for from elections. */

import type { LockObject } from "./object.ts";

export const NODE_LEASE_NAMESPACE = "kube-node-lease";

export interface Purpose {
  type: "heartbeat" | "membership" | "mutex";
  /** Such as "the heartbeat of a node". */
  title: string;
}

type Rule = Purpose & { fits(lease: LockObject): boolean };

/** The first that fits counts. */
const RULES: Rule[] = [
  {
    type: "heartbeat",
    title: "the heartbeat of a node",
    fits: (lease) => lease.namespace === NODE_LEASE_NAMESPACE && (isOwnedBy(lease, "Node") || hasOwnName(lease)),
  },
  {
    type: "heartbeat",
    title: "the heartbeat of an API server",
    fits: ({ labels }) =>
      "apiserver.kubernetes.io/identity" in labels || labels["k8s.io/component"] === "kube-apiserver",
  },
  {
    type: "heartbeat",
    title: "the heartbeat of a Longhorn share manager",
    fits: (it) => isOwnedBy(it, "ShareManager"),
  },
  { type: "heartbeat", title: "Kyverno's heartbeat", fits: ({ name }) => name === "kyverno-health" },
  {
    type: "membership",
    title: "the membership of a k0s controller",
    fits: ({ namespace, name }) => namespace === NODE_LEASE_NAMESPACE && name.startsWith("k0s-ctrl-"),
  },
  {
    type: "heartbeat",
    title: "the heartbeat of its holder",
    fits: (lease) => isUncontested(lease) && hasOwnName(lease),
  },
  {
    type: "membership",
    title: "the membership of its holder",
    fits: (lease) => isUncontested(lease) && lease.name.endsWith(`-${lease.spec.holderIdentity}`),
  },
  { type: "mutex", title: "Terraform's state lock", fits: ({ labels }) => labels.tfstate === "true" },
  {
    type: "mutex",
    title: "a mutex",
    fits: ({ spec: { holderIdentity, leaseDurationSeconds, acquireTime, renewTime = acquireTime } }) =>
      !!holderIdentity && leaseDurationSeconds === undefined && renewTime === acquireTime,
  },
];

/** Undefined for an election. */
export function purposeOfLease(object: LockObject): Purpose | undefined {
  return object.kind === "lease" ? RULES.find((rule) => rule.fits(object)) : undefined;
}

/** A heartbeat or a membership, which no command may write. A mutex can be stuck, and released. */
export function isSignOfLife(purpose: Purpose | undefined): purpose is Purpose {
  return purpose !== undefined && purpose.type !== "mutex";
}

function hasOwnName({ name, spec }: LockObject): boolean {
  return spec.holderIdentity === name;
}

/** One that has changed hands is an election, whatever its holder is called. */
function isUncontested({ spec }: LockObject): boolean {
  return !!spec.holderIdentity && !spec.leaseTransitions;
}

function isOwnedBy({ ownerReferences }: LockObject, kind: string): boolean {
  return ownerReferences.some((owner) => owner.kind === kind);
}
