import { type Lock, purposeOf, readLock } from "./lock.ts";
import { readMarker } from "./marker.ts";
import { keyOf, type LockObject, refOf } from "./object.ts";
import { pairedStyle, recognise, STYLES, type Style } from "./style.ts";
import { SECOND_MS } from "./time.ts";

/** The least that a pair's halves may drift apart before the older one counts as a leftover. */
const PAIR_DRIFT_MS = 10 * SECOND_MS;

/** The style of `object`, or undefined if it is no lock. A marker knows best, as a fence hides what was there. */
export function styleOf(object: LockObject): Style | undefined {
  const marked = readMarker(object).marker?.style;
  return marked && STYLES[marked].on.includes(object.kind) ? marked : recognise(object);
}

/** The style under which a listing shows `object`. Only `showsAll` adds the Leases that are no elections. */
export function listedStyle(object: LockObject, showsAll = false): Style | undefined {
  const style = styleOf(object);
  if (showsAll) return style ?? (object.kind === "lease" ? "lease" : undefined);
  return style && !purposeOf({ style }, object) ? style : undefined;
}

/** A ConfigMap that an elector has created anew shows by itself whether it is held for life. */
export function inOwnStyle(lock: Lock): Lock {
  const [{ object }, otherHalf] = lock.parts;
  const style = object && !otherHalf ? styleOf(object) : undefined;
  if (style === lock.style || (style !== "configmap" && style !== "for-life")) return lock;
  const restyled = readLock({ ...refOf(lock), style }, [object]);
  return restyled.parts[0].holder ? restyled : lock;
}

/** The locks among `objects`, each pair as one, sorted as kubectl sorts. */
export function assembleLocks(objects: LockObject[], styleFor = styleOf): Lock[] {
  const singles = objects.flatMap((object) => {
    const style = styleFor(object);
    if (!style) return [];
    const elections = STYLES[style].format.split?.(object) ?? [];
    return (elections.length > 0 ? elections : [object]).map((each) => readLock({ ...refOf(each), style }, [each]));
  });
  const leases = new Map(singles.filter((lock) => lock.kind === "lease").map((lock) => [keyOf(lock), lock]));
  const others = singles
    .filter((lock) => lock.kind !== "lease")
    .map((lock) => {
      const style = pairedStyle(lock.style);
      const half = leases.get(keyOf(lock));
      if (!style || !half || !arePair(lock, half)) return lock;
      leases.delete(keyOf(lock));
      return readLock({ ...refOf(lock), style }, [lock.parts[0].object, half.parts[0].object]);
    });
  const order = (a: string, b: string) => Number(a > b) - Number(a < b);
  return [...leases.values(), ...others].sort((a, b) => order(a.namespace, b.namespace) || order(a.name, b.name));
}

/** Whether `objects` may be a pair that was read between an elector's two writes, and so passes for two locks. */
export function mayBeChangingHands(objects: LockObject[], serverNowMs: number): boolean {
  const unmarked = assembleLocks(objects).filter(({ marker, parts }) => !marker && parts.length === 1);
  const renewedAtMs = unmarked.find(({ style }) => pairedStyle(style))?.parts[0].renewedAtMs ?? 0;
  return unmarked.some(({ kind }) => kind === "lease") && serverNowMs - renewedAtMs < PAIR_DRIFT_MS;
}

/** Halves with different holders are two locks: each may have a leader of its own. */
function arePair(annotated: Lock, lease: Lock): boolean {
  // A release's marker stays behind when its fence runs out, and then says nothing about today's electors.
  const standing = [annotated, lease].flatMap(({ parts: [{ marker, fenced }] }) =>
    marker && (fenced || marker.role !== "releasing") ? [marker] : [],
  );
  if (standing.length > 0) return standing.every((marker) => STYLES[marker.style].pair);

  const [[a], [b]] = [annotated.parts, lease.parts];
  if (a.holder !== b.holder || a.renewedAtMs === undefined || b.renewedAtMs === undefined) return false;
  return Math.abs(a.renewedAtMs - b.renewedAtMs) <= Math.max(PAIR_DRIFT_MS, (a.record.durationS ?? 0) * SECOND_MS);
}
