/**
 * Scripts and their output say `old1` and `new2` for Pods of the Deployment `op`, and `old1_id` for the identity of a
 * process. The plugin sees the names that Kubernetes and client-go would give.
 */

import type { Named } from "../../src/lock/object.ts";

export const NAMESPACE = "shop";

const TEMPLATE_HASHES = { old: "7d4b9c6f5", new: "5c8f7b6d4", next: "69b5d8c7f" };
const SUFFIXES = ["x2k4p", "m7q9z", "t5w8n", "h6r2v"];
const NICKNAME = /^(old|new|next)([1-4])$/;
const UUID_START = "5b0e6d0e-3f0c-4a53-9d51-";
const REVISIONS = Object.fromEntries(Object.entries(TEMPLATE_HASHES).map(([revision, hash]) => [hash, revision]));
const GENERATED = new RegExp(`[a-z0-9]+-(${Object.keys(REVISIONS).join("|")})-(${SUFFIXES.join("|")})`, "g");

/** `db-0`, or `db-0@team` outside the usual namespace. */
export function parsePlace(text: string): Named {
  const [name, namespace = NAMESPACE] = text.split("@");
  return { namespace, name };
}

export function placeText({ namespace, name }: Named): string {
  return namespace === NAMESPACE ? name : `${name}@${namespace}`;
}

/** "old", "new" or "next", if `name` is a nickname. */
export function revisionOf(name: string): string | undefined {
  return NICKNAME.exec(name)?.[1];
}

export function templateHash(revision: string): string {
  return TEMPLATE_HASHES[revision];
}

export function realName(name: string, deployment = "op"): string {
  const [, revision, number] = NICKNAME.exec(name) ?? [];
  return revision ? `${deployment}-${templateHash(revision)}-${SUFFIXES[Number(number) - 1]}` : name;
}

/** client-go's convention, for the `count`th process on `host`. */
export function identityOf(host: string, count = 1): string {
  return `${host}_${UUID_START}${String(count).padStart(12, "0")}`;
}

export function withRealNames(text: string): string {
  return text
    .replace(/\b(old|new|next)[1-4](?=\b|_id)/g, (nickname) => realName(nickname))
    .replace(/_id\b/g, identityOf(""));
}

export function withNicknames(text: string): string {
  return text
    .replace(GENERATED, (_, hash, suffix) => `${REVISIONS[hash]}${SUFFIXES.indexOf(suffix) + 1}`)
    .replace(new RegExp(`_${UUID_START}0*(\\d+)`, "g"), (_, count) => (count === "1" ? "_id" : `_id${count}`));
}
