/** Which locks a workload wants, and what shows that. */

import type { Complaint } from "../../lock/complaint.ts";
import type { Mention } from "../../lock/election-log.ts";
import { type Named, type ObjectKind, type ObjectRef, sameName } from "../../lock/object.ts";
import type { Pod, Workload, WorkloadDetails } from "../../lock/pod.ts";
import type { LockReport } from "../../lock/report.ts";
import type { Right } from "../../lock/rights.ts";
import { durationMsOf } from "../../lock/time.ts";

export interface Wanted extends Named {
  kind?: ObjectKind;
  /** Where we found the name. Only the elector's own log is more than a guess. */
  from: "log" | "arguments" | "role";
  mention?: Mention;
}

/** A lock that a workload may be waiting for. `past` is one that it has held. */
export interface Candidate {
  report: LockReport;
  from: Wanted["from"] | "past" | "image";
  mention?: Mention;
}

/** A line of an elector's log. `isPrevious` if it is from the container's run before this one. */
export interface Quote extends Complaint {
  pod: Pod;
  container: string;
  isPrevious: boolean;
  /** That run has ended badly. */
  hasFailed: boolean;
}

export interface Hearing {
  quotes: Quote[];
  /** What each container that runs says of each lock, as of now. */
  claims: { pod: Pod; container: string; mention: Mention }[];
  /** We asked every Pod. */
  isOfAll: boolean;
}

/** What we found out about a workload. */
export interface Inquiry extends Hearing {
  workload: Workload;
  details: WorkloadDetails | undefined;
  serviceAccount: string;
  candidates: Candidate[];
  /** What its service account lacks in order to compete. */
  missing: Right[];
  /** We read its log, and that speaks of no election. */
  hasQuietLog: boolean;
  waitsForLife: boolean;
  /** What our rights hid of its own account: its logs, or its spec. */
  forbidden: string[];
}

const NAME = /^[a-z0-9][a-z0-9.-]{0,252}$/;
const NAMES_LOCK =
  /^-*(?:[\w-]*[-_])?(?:elect(?:ion)?|lock|lease)[-_](?:resource[-_]|lock[-_]|lease[-_])?(id|name|namespace)$/i;
const NAMES_RETRY = /(?:leader|elect(?:ion)?|lease)[-_]retry[-_](?:period|duration|interval)$/i;
const SWITCH = /^-*(?:[\w-]*[-_])?leader[-_]?elect(?:ion)?(?:[-_](?:en|dis)abled?)?$/i;

function settingsOf({ words }: Pick<WorkloadDetails, "words">): { key: string; value?: string; next?: string }[] {
  return words.flatMap((word, index) => {
    const [key = "", value] = word.split("=", 2);
    return key.length < 100 ? [{ key, value, next: words[index + 1] }] : [];
  });
}

/** What a flag such as `--leader-elect` or `--disable-leader-election=true` says. Undefined if it has none. */
export function electionSwitch(details: Pick<WorkloadDetails, "words"> | undefined): boolean | undefined {
  const flag = details && settingsOf(details).findLast(({ key }) => SWITCH.test(key));
  return flag && /^(?:1|t|true)$/i.test(flag.value ?? "true") !== /disable/i.test(flag.key);
}

/** What a flag such as `--leader-elect-retry-period=26s` says, in milliseconds. */
export function retrySetting(details: Pick<WorkloadDetails, "words"> | undefined): number | undefined {
  const flag = details && settingsOf(details).findLast(({ key }) => NAMES_RETRY.test(key));
  return durationMsOf(flag?.value ?? flag?.next ?? "");
}

/** Such as `--leader-elect-resource-name=op`, `--election-id op` or `LEADER_ELECTION_NAMESPACE=shop`. */
export function wantedInArguments(details: WorkloadDetails): Wanted[] {
  const settings = settingsOf(details).flatMap(({ key, next = "", value = next }) => {
    const what = NAMES_LOCK.exec(key)?.[1]?.toLowerCase();
    return what && NAME.test(value) ? [{ what, value }] : [];
  });
  const elsewhere = settings.find(({ what }) => what === "namespace")?.value;
  return settings
    .filter(({ what }) => what !== "namespace")
    .map(({ value }) => ({ namespace: elsewhere ?? details.namespace, name: value, from: "arguments" }));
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

/** Every Pod says that it waits for this lock, so whoever holds it is none of them. */
export function onlyWaitsFor(lock: Named, { claims, isOfAll }: Hearing, pods: Pod[]): boolean {
  const said = claims.filter(({ mention }) => sameName(mention, lock));
  const waits = ({ uid }: Pod) => said.some(({ pod }) => pod.uid === uid);
  return isOfAll && pods.length > 0 && pods.every(waits) && said.every(({ mention }) => mention.status === "waits");
}

/** Its images, whatever their versions. */
export function repositoriesOf({ images }: WorkloadDetails): string[] {
  return images.map((image) => image.replace(/(:[^/]*)?(@.*)?$/, ""));
}
