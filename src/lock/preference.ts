/**
 * Who may take a lock next. The admission policy reads this label and annotation, so their meaning must not change.
 *
 * The annotation is `FROM UNTIL only|not NAME...`. It turns an elector away only while the `renewTime` that the elector
 * writes lies between the two times. So it lapses with nobody to remove it, however wrong that elector's clock is.
 */

import { hostnamesOf } from "./identity.ts";
import type { Edit, LockObject } from "./object.ts";
import type { Pod } from "./pod.ts";
import { formatTime, parseTime, SECOND_MS } from "./time.ts";

/** Both the label that selects the lock for the policy, and the annotation. */
export const PREFERENCE_KEY = "kubectl-leader/successor";
/** What the policy answers, and how we know it from any other. */
export const PREFERENCE_MESSAGE = "`kubectl leader release` keeps this lock for another Pod for a moment";

/** It also holds for an elector whose clock is this far behind the server's. */
const SLOW_CLOCK_MS = 10 * SECOND_MS;
const MAX_NAMES = 100;
const NAME = /^[a-z]+\/[!-~]{1,253}$/;

export interface Preference {
  rule: "only" | "not";
  /** `pod/UID` and `node/NAME`, as a token shows them, and `host/NAME`, for the holder up to its first `_`. */
  names: string[];
}

/** In the server's time. */
export interface TimedPreference extends Preference {
  fromMs: number;
  untilMs: number;
}

export function onlyPod({ uid, hostname, node }: Pod): Preference {
  const hosts = hostname === undefined ? hostnamesOf(node ?? "") : [hostname];
  return preference("only", [`pod/${uid}`, ...hosts.map(hostName)]);
}

/** `pod` is the one that the holder is likely to run in. */
export function notHolder(identity: string, pod: Pod | undefined): Preference {
  return preference("not", [hostName(identity.split("_")[0] ?? ""), ...(pod ? [`pod/${pod.uid}`] : [])]);
}

/** A Pod without a token does not show its Node, so those in `pods` are also kept out by name. */
export function notOnNode(node: string, holder: Preference, pods: Pod[]): Preference {
  const hosts = [...hostnamesOf(node), ...pods.filter((pod) => pod.node === node).map(({ name }) => name)];
  return preference("not", [`node/${node}`, ...holder.names, ...hosts.map(hostName)]);
}

function hostName(host: string): string {
  return `host/${host}`;
}

function preference(rule: Preference["rule"], names: string[]): Preference {
  return { rule, names: [...new Set(names)].filter((name) => NAME.test(name)).slice(0, MAX_NAMES) };
}

export function lasting(wanted: Preference, serverNowMs: number, lastsMs: number): TimedPreference {
  return { ...wanted, fromMs: serverNowMs - SLOW_CLOCK_MS, untilMs: serverNowMs + lastsMs };
}

export function readPreference(object: LockObject | undefined): TimedPreference | undefined {
  const [from, until, rule, ...names] = object?.annotations[PREFERENCE_KEY]?.split(" ") ?? [];
  const [fromMs, untilMs] = [parseTime(from), parseTime(until)];
  const isWhole = fromMs !== undefined && untilMs !== undefined && (rule === "only" || rule === "not");
  return isWhole ? { rule, names, fromMs, untilMs } : undefined;
}

export function hasPreference({ labels, annotations }: LockObject): boolean {
  return PREFERENCE_KEY in labels || PREFERENCE_KEY in annotations;
}

/** `edit`, also storing `wanted`, or else removing any preference. */
export function withPreference(edit: Edit, wanted: TimedPreference | undefined): Edit {
  const text =
    wanted && [formatTime(wanted.fromMs), formatTime(wanted.untilMs), wanted.rule, ...wanted.names].join(" ");
  return {
    ...edit,
    labels: { ...edit.labels, [PREFERENCE_KEY]: text ? "true" : null },
    annotations: { ...edit.annotations, [PREFERENCE_KEY]: text ?? null },
  };
}
