/** From the name that an elector gives itself to the names of Pods and Nodes. */

import type { Workload } from "./pod.ts";

const UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";

/** Each identity format captures the host name. The first that matches counts. */
const IDENTITY_FORMATS = [
  /^([^_]+)_/, // client-go's convention, <hostname>_<uuid>
  new RegExp(`^(.+)-${UUID}$`),
  /^(.+)-external-cert-manager-controller$/,
  /^elastic-agent-leader-(.+)$/,
  /^(.+)$/,
];

const ENDS_IN_UUID = new RegExp(`(?:^|[_-])${UUID}$`);
const OBJECT_NAME = /^[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?$/;
const MAX_IDENTITY_LENGTH = 512;

/** The host that `identity` names, if that could be a Pod or a Node. */
export function hostOf(identity: string): string | undefined {
  if (identity.length > MAX_IDENTITY_LENGTH) return undefined;
  const host = IDENTITY_FORMATS.map((format) => format.exec(identity)?.[1]).find(Boolean);
  return host !== undefined && OBJECT_NAME.test(host) ? host : undefined;
}

/** Whether a restarted process would take another identity. Otherwise it carries on as the same holder. */
export function isPerProcess(identity: string): boolean {
  return ENDS_IN_UUID.test(identity);
}

/** A Node's hostname may be its short name, and CSI sidecars replace the dots of a long one. */
export function hostnamesOf(node: string): string[] {
  const labels = node.split(".");
  const shortened = labels.map((_, index) => labels.slice(0, index + 1).join("."));
  return labels.length > 1 ? [...shortened, labels.join("-")] : shortened;
}

/** Generated suffixes have no vowels and no 0, 1 or 3, which keeps most machine names from passing for Pods. */
const GENERATED_CHARACTER = "[bcdfghjklmnpqrstvwxz2456789]";
export const RANDOM_SUFFIX = `${GENERATED_CHARACTER}{5}`;
/** A template's hash is a number, with one of these for each digit. */
export const HASH_DIGIT = "[4-9bcdf]";
const GENERATED = new RegExp(`^(.+)${RANDOM_SUFFIX}$`);
/** The same alphabet, so that a Pod of the DaemonSet `web-agent` does not pass for one of the Deployment `web`. */
const TEMPLATE_HASH = new RegExp(`^${GENERATED_CHARACTER}{5,10}-$`);
const CUT_TEMPLATE_HASH = new RegExp(`^${GENERATED_CHARACTER}{1,10}-?$`);
/** The server cuts a prefix to this length before it adds its suffix. */
export const MAX_GENERATED_PREFIX = 58;

const HASH_AND_SUFFIX = new RegExp(`-${GENERATED_CHARACTER}{5,10}-${RANDOM_SUFFIX}$`);

/** One suffix alone could be a word, as in `db-pgsql`, so it counts only after the prefix that the server was given. */
export function isGeneratedName(name: string, generateName?: string): boolean {
  const prefix = generateName?.slice(0, MAX_GENERATED_PREFIX);
  return HASH_AND_SUFFIX.test(name) || (prefix !== undefined && GENERATED.exec(name)?.[1] === prefix);
}

/** Whether this could be a name that ends in a random suffix. */
export function endsAsGenerated(text: string): boolean {
  return OBJECT_NAME.test(text) && GENERATED.exec(text)?.[1]?.endsWith("-") === true;
}

export function looksLikePodName(host: string): boolean {
  return GENERATED.test(host) || /-\d+$/.test(host);
}

/** The names that a workload can have if it gave a Pod the name `host`, unless that was cut short. */
export function workloadNamesFor(host: string): string[] {
  const words = host.split("-");
  return [1, 2].map((suffixes) => words.slice(0, -suffixes).join("-"));
}

export function isCutShort(host: string): boolean {
  return GENERATED.exec(host)?.[1]?.length === MAX_GENERATED_PREFIX;
}

/** Whether the names of this workload's Pods can be. A Deployment adds two dashes and a hash of up to ten characters. */
export function mayBeCutShort(workload: string): boolean {
  return workload.length + 12 >= MAX_GENERATED_PREFIX;
}

/** Whether `workload` would give a Pod the name `host`. */
export function fitsWorkload(host: string, { kind, name }: Workload): boolean {
  const start = `${name}-`;
  if (kind === "statefulset") return host.startsWith(start) && /^\d+$/.test(host.slice(start.length));

  const prefix = GENERATED.exec(host)?.[1];
  if (prefix === undefined) return false;
  const wasCut = isCutShort(host);
  if (wasCut && start.startsWith(prefix)) return true;
  if (kind !== "deployment") return prefix === start;
  const templateHash = wasCut ? CUT_TEMPLATE_HASH : TEMPLATE_HASH;
  return prefix.startsWith(start) && templateHash.test(prefix.slice(start.length));
}
