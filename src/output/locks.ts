/** Locks as table rows and as JSON items. */

import { type Holder, isCertain, placeOf, podOf, workloadOf } from "../lock/holder.ts";
import { type Lock, type LockId, mainPart, purposeOfLock } from "../lock/lock.ts";
import { nameOf } from "../lock/object.ts";
import type { LockReport } from "../lock/report.ts";
import { formatSpan, formatTime, parseTime } from "../lock/time.ts";
import { renewalAgeMs } from "../lock/verdict.ts";

const NONE = "<none>";
const MAX_HOLDER_LENGTH = 63;

export function holderJson(holder: Holder | undefined) {
  if (!holder) return null;
  const workload = workloadOf(holder);
  return {
    identity: holder.identity,
    pod: placeOf(holder) ?? null,
    node: holder.node ?? null,
    workload: workload ? nameOf(workload) : null,
    certain: isCertain(holder),
  };
}

export function isProbable(holder: Holder | undefined): boolean {
  return podOf(holder) !== undefined && holder?.isCertain === false;
}

/** Why a probable holder is that Pod. */
export function clueOf(holder: Holder | undefined): string {
  return holder?.clue ?? "it has the holder's name, but another process could have that too";
}

export function lockIdJson({ kind, namespace, name, style }: LockId) {
  return { namespace, name, kind, style };
}

export function lockJson({ lock, holder, state, reason }: LockReport) {
  const { record, object } = mainPart(lock);
  const time = (ms: number | undefined) => (ms === undefined ? null : formatTime(ms));
  const { marker } = lock;
  return {
    ...lockIdJson(lock),
    type: typeOf(lock),
    role: record.role ?? null,
    state,
    reason,
    holder: holderJson(holder),
    ownerReferences: ownersOf(lock),
    leaseDurationSeconds: record.durationS ?? null,
    transitions: record.transitions ?? null,
    acquireTime: time(record.acquireMs),
    renewTime: time(record.renewMs),
    creationTimestamp: object?.creationTimestamp ?? null,
    fence: marker
      ? {
          role: marker.role,
          intact: lock.parts.every(({ fenced }) => fenced),
          partner: marker.partner ? lockIdJson(marker.partner) : null,
          displaced: marker.displaced.map(({ identity }) => identity),
        }
      : null,
  };
}

export interface Layout {
  namespaces: boolean;
  wide: boolean;
  /** Of the wide columns, only the holder's Node and workload. */
  places?: boolean;
  /** Some of the rows may be no elections. */
  types?: boolean;
}

export function lockHeader({ namespaces, wide, places, types }: Layout): string[] {
  return [
    ...(namespaces ? ["NAMESPACE"] : []),
    ...["NAME", "STYLE", "STATE", "HOLDER", "OWNERS", "HELD", "RENEWED", "AGE"],
    ...(types ? ["TYPE"] : []),
    ...(wide || places ? ["NODE", "WORKLOAD"] : []),
    ...(wide ? ["IDENTITY", "DURATION", "TRANSITIONS"] : []),
  ];
}

export function lockRow({ lock, holder, state }: LockReport, serverNowMs: number, layout: Layout): string[] {
  const { record, object } = mainPart(lock);
  const since = (ms: number | undefined) => (ms === undefined ? "-" : formatSpan(serverNowMs - ms));
  const createdMs = parseTime(object?.creationTimestamp);
  const renewedMs = renewalAgeMs(lock, serverNowMs);
  const details = holderJson(holder);
  const wide = [
    details?.identity ?? NONE,
    holder && record.durationS !== undefined ? `${record.durationS}s` : "-",
    `${record.transitions ?? "-"}`,
  ];
  return [
    ...(layout.namespaces ? [lock.namespace] : []),
    lock.name,
    lock.style,
    state,
    holder ? shortHolder(lock, holder) : NONE,
    ownersCell(lock, holder, layout.wide),
    holder ? since(lock.timed ? record.acquireMs : createdMs) : "-",
    renewedMs === undefined ? "-" : formatSpan(renewedMs),
    since(createdMs),
    ...(layout.types ? [typeOf(lock)] : []),
    ...(layout.wide || layout.places ? [details?.node ?? NONE, details?.workload ?? NONE] : []),
    ...(layout.wide ? wide : []),
  ];
}

function typeOf(lock: Lock): string {
  return purposeOfLock(lock)?.type ?? "election";
}

function ownersOf({ parts }: Lock) {
  const owners = parts.flatMap(({ object }) => object?.ownerReferences ?? []);
  return [...new Map(owners.map((owner) => [owner.uid, owner])).values()];
}

/** An owner that is the holder's Pod is named in the column before. */
function ownersCell(lock: Lock, holder: Holder | undefined, wide: boolean): string {
  const pod = holder && !wide ? placeOf(holder)?.name : undefined;
  const names = ownersOf(lock).map(({ kind, name }) =>
    kind === "Pod" && name === pod ? "<holder>" : `${kind.toLowerCase()}/${name}`,
  );
  return names.join(",") || NONE;
}

/** A question mark follows a Pod that is only probable. */
export function shortHolder({ namespace }: Pick<Lock, "namespace">, holder: Holder): string {
  const place = placeOf(holder);
  const doubt = isProbable(holder) ? "?" : "";
  if (place) return `${place.namespace === namespace ? "" : `${place.namespace}/`}${place.name}${doubt}`;
  const name = holder.node ? `node/${holder.node}` : holder.identity;
  return name.length > MAX_HOLDER_LENGTH ? `${name.slice(0, MAX_HOLDER_LENGTH - 3)}...` : name;
}
