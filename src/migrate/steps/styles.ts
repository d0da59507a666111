import { type Lock, type LockId, migrationMarker } from "../../lock/lock.ts";
import { nameOf, type ObjectRef, sameRef } from "../../lock/object.ts";
import { pairedStyle, STYLES, type Style } from "../../lock/style.ts";
import { Failure } from "../../output/words/outcome.ts";

/** What the marker on `lock` remembers of `other`, if the two are partners in a migration. */
export function partnerNote(lock: Lock | undefined, other: ObjectRef) {
  const partner = lock && migrationMarker(lock)?.partner;
  return partner && sameRef(partner, other) ? partner : undefined;
}

/** Read between an elector's two writes, a pair passes for two locks. Its partner's marker knows better. */
export function isHalfOf(found: Lock, remembered: LockId): boolean {
  return !found.marker && sameRef(found, remembered) && pairedStyle(found.style) === remembered.style;
}

/**
 * A target has the style that it has or had; else the one that is `wanted`; else the source's, if its kind can have
 * that; else its kind's own.
 */
export function targetId(ref: ObjectRef, found: Lock | undefined, source: Lock, wanted?: Style): LockId {
  const id = likelyId(ref, found, source, wanted);
  if (wanted && id.style !== wanted)
    throw new Failure(`${nameOf(ref)} has the style ${id.style} already, not ${wanted}`);
  return id;
}

function likelyId(ref: ObjectRef, found: Lock | undefined, source: Lock, wanted: Style | undefined): LockId {
  // An empty ConfigMap without an owner is only probably a for-life lock, which is too little to go by.
  const isGuess = found && !found.timed && !found.marker && !found.parts[0].holder;
  const note = partnerNote(source, ref);
  if (found && !isGuess && !(note && isHalfOf(found, note))) return found;
  const inherited = STYLES[source.style].on.includes(ref.kind) ? source.style : undefined;
  const style: Style = note?.style ?? wanted ?? inherited ?? ref.kind;
  return { ...ref, style };
}
