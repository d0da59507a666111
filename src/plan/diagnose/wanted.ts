/** Which lock a workload wants, when it holds none. */

import { type Named, type ObjectKind, type ObjectRef, sameName } from "../../lock/object.ts";
import type { WorkloadDetails } from "../../lock/pod.ts";

export interface Wanted extends Named {
  kind?: ObjectKind;
  /** Where we found the name. Only the elector's own log is more than a guess. */
  from: "log" | "arguments" | "role";
}

const NAME = "[a-z0-9][a-z0-9.-]{0,252}";
const IN_LOG = new RegExp(
  `(?:acquire leader lease|retrieving (?:resource|lease) lock)(?: +|[^\\n]{0,300}?lock"?[=:] ?")(${NAME})/(${NAME})`,
  "i",
);
const NAMES_LOCK =
  /^-*(?:[\w-]*[-_])?(?:elect(?:ion)?|lock|lease)[-_](?:resource[-_]|lock[-_]|lease[-_])?(id|name|namespace)$/i;

export function wantedInLog(log: string): Wanted | undefined {
  const [, namespace, name] = IN_LOG.exec(log) ?? [];
  return namespace && name ? { namespace, name: name.replace(/\.+$/, ""), from: "log" } : undefined;
}

/** Such as `--leader-elect-resource-name=op`, `--election-id op` or `LEADER_ELECTION_NAMESPACE=shop`. */
export function wantedInArguments({ words, namespace }: WorkloadDetails): Wanted[] {
  const settings = words.flatMap((word, index) => {
    const [key = "", value = words[index + 1] ?? ""] = word.split("=");
    const what = key.length < 100 ? NAMES_LOCK.exec(key)?.[1]?.toLowerCase() : undefined;
    return what && new RegExp(`^${NAME}$`).test(value) ? [{ what, value }] : [];
  });
  const elsewhere = settings.find(({ what }) => what === "namespace")?.value;
  return settings
    .filter(({ what }) => what !== "namespace")
    .map(({ value }) => ({ namespace: elsewhere ?? namespace, name: value, from: "arguments" }));
}

export function wantedInRoles(granted: ObjectRef[]): Wanted[] {
  // Roles name ordinary ConfigMaps too.
  const leases = granted.filter(({ kind }) => kind === "lease");
  return (leases.length > 0 ? leases : granted).map((ref) => ({ ...ref, from: "role" }));
}

/** The best kind of evidence that there is, each name once. */
export function bestOf(...sources: Wanted[][]): Wanted[] {
  const best = sources.find((some) => some.length > 0) ?? [];
  return best.filter((wanted, index) => best.findIndex((other) => sameName(other, wanted)) === index);
}
