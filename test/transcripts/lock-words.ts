/** Lock objects, and the plugin's writes to them, in words. */

import { applyChange, type Change, type LockObject } from "../../src/lock/object.ts";
import { PREFERENCE_KEY } from "../../src/lock/preference.ts";
import { ELECTION, type ElectionRecord, GUARDED, MARKER, recordOf, refText } from "./locks.ts";
import { placeText } from "./names.ts";
import type { WireLock } from "./store.ts";

const VERBS = { releasing: "fence", fenced: "fence", reserved: "reserve", sealed: "seal" };
const FOR_EVER_S = 2 ** 31 - 1;

/** The name by which a script knows a write, such as `seal lease/old`. */
export function nameWrite(change: Change, before: LockObject | undefined): string {
  const annotations = applyChange(before, change)?.annotations;
  const marker = markerIn(annotations);
  const writesRecord = change.verb === "delete" || change.edit.spec || change.edit.annotations?.[ELECTION];
  const verb = marker ? VERBS[marker.role] : writesRecord || change.edit.ownerReferences ? "open" : edits(change);
  return `${verb} ${refText(change.ref)}`;
}

function edits({ edit }): string {
  const preference = edit.annotations?.[PREFERENCE_KEY];
  return preference === undefined
    ? edit.annotations?.[MARKER] === null
      ? "unmark"
      : "keep"
    : preference
      ? "prefer"
      : "unprefer";
}

/** Where there is a `renewTime`, a refresh must advance it: otherwise it would hold back no elector. */
export function differsOnlyInTimes(before: WireLock | undefined, after: WireLock | undefined): boolean {
  const renewedS = (wire) => Math.floor(Date.parse((recordOf(wire) as ElectionRecord)?.renewTime) / 1000);
  const isLater = Number.isNaN(renewedS(after)) || renewedS(after) > renewedS(before);
  return isLater && describeLock(before) === describeLock(after);
}

export function describeLock(wire: WireLock | undefined): string {
  if (!wire) return "gone";
  const { labels = {}, annotations = {} } = wire.metadata;
  const [, , ...rule] = annotations[PREFERENCE_KEY]?.split(" ") ?? [];
  return [
    describeRecord(wire),
    GUARDED in labels && "guarded",
    describeMarker(annotations),
    rule.join(" ").replace(/uid-\d+-/g, ""),
  ]
    .filter(Boolean)
    .join(", ");
}

/** What is neither the election's nor the plugin's. */
export function describeBelongings({ metadata: { labels, annotations }, data }: WireLock): string[] {
  const foreign = Object.entries({ ...labels, ...annotations }).filter(
    ([key]) => ![ELECTION, GUARDED, MARKER, PREFERENCE_KEY].includes(key),
  );
  return [...(data ? ["its data"] : []), ...foreign.map(([key, value]) => `${key}=${value}`)];
}

function describeRecord(wire: WireLock): string {
  const record = recordOf(wire);
  const owner = wire.metadata.ownerReferences?.[0];
  if (!record) return owner ? `owned by ${owner.name}` : "no owner";
  if (record === "unreadable") return wire.metadata.annotations[ELECTION].includes("barredBy") ? "barred" : record;
  const { holderIdentity: holder, leaseDurationSeconds: durationS } = record;
  if (!holder) return holder === "" ? "free" : "free, with a null holder";
  const duration = Number(durationS) === FOR_EVER_S ? "for ever" : durationS ? `for ${durationS}s` : "with no duration";
  return `held by ${holder.replace("kubectl-leader/", "")} ${duration}`;
}

function describeMarker(annotations: Record<string, string>): string | undefined {
  const marker = markerIn(annotations);
  if (!marker) return MARKER in annotations ? "with an unreadable marker" : undefined;
  const listed = marker.displaced.map(({ identity, pod }) =>
    pod ? `pod ${placeText(pod)}` : identity || "a stranger",
  );
  const partner = marker.partner ? ` with ${refText(marker.partner)}` : "";
  return `${marker.id}'s marker (${marker.role}${partner}) lists ${listed.join(" and ") || "nobody"}`;
}

function markerIn(annotations: Record<string, string> | undefined) {
  try {
    const marker = MARKER in (annotations ?? {}) ? JSON.parse(annotations[MARKER]) : undefined;
    return marker?.displaced ? marker : undefined;
  } catch {
    return undefined;
  }
}
