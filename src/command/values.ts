/** Arguments as people type them. Each parser names the cause when it refuses. */

import type { Subjects } from "../holders/subjects.ts";
import type { WorkloadKind } from "../kube/cluster.ts";
import { OBJECT_KINDS, type ObjectKind, pluralOf } from "../lock/object.ts";
import { DAY_MS, durationMsOf } from "../lock/time.ts";
import { Failure } from "../output/words/outcome.ts";
import { MAX_DURATION_MS } from "../runtime/steps/options.ts";

const MAX_NAME_LENGTH = 253;
const MAX_SUBJECTS = 64;
const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

const LOCK_KINDS: Record<ObjectKind, RegExp> = {
  lease: /^leases?((\.v1)?\.coordination\.k8s\.io)?$/i,
  configmap: /^(configmaps?|cm)$/i,
  endpoints: /^(endpoints?|ep)$/i,
};
const WORKLOAD_KINDS: Record<WorkloadKind, RegExp> = {
  deployment: /^(deployments?|deploy)((\.v1)?\.apps)?$/i,
  statefulset: /^(statefulsets?|sts)((\.v1)?\.apps)?$/i,
  daemonset: /^(daemonsets?|ds)((\.v1)?\.apps)?$/i,
};
const POD_KINDS = { pod: /^(pods?|po)$/i };

/** A bare name has no kind. */
export interface Typed<Kind> {
  kind: Kind | undefined;
  name: string;
}

export function parseLock(text: string): Typed<ObjectKind> {
  return parseTyped(text, LOCK_KINDS);
}

export function parseLockKind(text: string): ObjectKind {
  const kind = OBJECT_KINDS.find((known) => LOCK_KINDS[known].test(text.trim()));
  if (!kind) throw new Failure(`${quote(text)} is not one of ${OBJECT_KINDS.map(pluralOf).join(", ")}`);
  return kind;
}

export function parseLockOrWorkload(
  text: string,
): { lock: Typed<ObjectKind> } | { workload: { kind: WorkloadKind; name: string } } {
  const { kind } = parseTyped(text, { ...LOCK_KINDS, ...WORKLOAD_KINDS });
  return kind && kind in WORKLOAD_KINDS ? { workload: parseWorkload(text) } : { lock: parseLock(text) };
}

/** Checked now, and placed once the namespace is known. */
export function parseSubjects(texts: string[], most = MAX_SUBJECTS): (namespace: string) => Subjects {
  if (texts.length > most) throw new Failure(`name at most ${most} locks and workloads`);
  const given = texts.map(parseLockOrWorkload);
  return (namespace) => ({
    namespace,
    locks: given.flatMap((each) => ("lock" in each ? { ...each.lock, namespace } : [])),
    workloads: given.flatMap((each) => ("workload" in each ? { ...each.workload, namespace } : [])),
  });
}

/** `deploy/or` becomes `deployment/or`. Any other text stays as it is. */
export function withFullKind(text: string): string {
  const [, word = "", name] = /^([^/]*)\/(.*)/s.exec(text) ?? [];
  const kind = Object.entries({ ...LOCK_KINDS, ...WORKLOAD_KINDS, ...POD_KINDS }).find(([, pattern]) =>
    pattern.test(word),
  );
  return kind ? `${kind[0]}/${name}` : text;
}

/** Whether it begins with a kind of workload. */
export function isWorkloadName(text: string): boolean {
  const [kind = "", name] = text.split("/");
  return name !== undefined && Object.values(WORKLOAD_KINDS).some((pattern) => pattern.test(kind));
}

export function parseWorkload(text: string): { kind: WorkloadKind; name: string } {
  const { kind, name } = parseTyped(text, WORKLOAD_KINDS);
  if (!kind) throw new Failure(`say what kind of workload ${quote(text)} is, such as deployment/${name}`);
  return { kind, name };
}

export function parseDescribed(text: string): ReturnType<typeof parseLockOrWorkload> | { pod: string } {
  const { kind, name } = parseTyped(text, { ...LOCK_KINDS, ...WORKLOAD_KINDS, ...POD_KINDS });
  return kind === "pod" ? { pod: name } : parseLockOrWorkload(text);
}

/** `pod/NAME`, as `who` prints it, or the name alone. */
export function parsePod(text: string): string {
  return parseTyped(text.trim(), POD_KINDS).name;
}

function parseTyped<Kind extends string>(text: string, kinds: Record<Kind, RegExp>): Typed<Kind> {
  const slash = text.indexOf("/");
  const name = text.slice(slash + 1);
  const known = Object.keys(kinds) as Kind[];
  const kind = known.find((candidate) => slash >= 0 && kinds[candidate].test(text.slice(0, slash)));
  if (slash >= 0 && !kind) {
    throw new Failure(
      `${quote(text)} is not of a kind that fits here: use ${known.join(", ")}, and -n for a namespace`,
    );
  }
  if (name === "") throw new Failure(`${quote(text)} has an empty name`);
  return { kind, name: parseName(name) };
}

export function parseName(name: string): string {
  if (name.length > MAX_NAME_LENGTH) throw new Failure(`${quote(name)} is longer than ${MAX_NAME_LENGTH} characters`);
  if (!new RegExp(`^${LABEL}(\\.${LABEL})*$`).test(name)) {
    throw new Failure(`${quote(name)} is no valid name: names have lower-case letters, digits, "-" and "."`);
  }
  return name;
}

export function parseNamespace(text: string): string {
  if (text.length <= 63 && new RegExp(`^${LABEL}$`).test(text)) return text;
  throw new Failure(`${quote(text)} is no valid namespace: it has up to 63 lower-case letters, digits and "-"`);
}

export function parseDurationMs(text: string): number {
  const ms = durationMsOf(text);
  if (ms === undefined)
    throw new Failure(`${quote(text)} is no duration: write it with a unit and no sign, like 45s or 1m30s`);
  if (ms > MAX_DURATION_MS) throw new Failure(`${quote(text)} is longer than ${MAX_DURATION_MS / DAY_MS}d`);
  return Math.ceil(ms);
}

export function parseBoolean(text: string): boolean {
  if (/^(1|t|true)$/i.test(text)) return true;
  if (/^(0|f|false)$/i.test(text)) return false;
  throw new Failure(`${quote(text)} is neither true nor false`);
}

/** In any letter case. */
export function oneOf<Choice extends string>(choices: readonly Choice[]): (text: string) => Choice {
  return (text) => {
    const choice = choices.find((candidate) => candidate.toLowerCase() === text.trim().toLowerCase());
    if (choice === undefined) throw new Failure(`${quote(text)} is not one of ${choices.join(", ")}`);
    return choice;
  };
}

function quote(text: string): string {
  return `"${text.length > 80 ? `${text.slice(0, 77)}...` : text}"`;
}

export const LOCK_OR_WORKLOAD = "a lock as NAME or KIND/NAME, or deploy/NAME, sts/NAME or ds/NAME";
