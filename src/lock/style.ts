import type { Format } from "./format.ts";
import { annotation } from "./formats/annotation.ts";
import { forLife } from "./formats/for-life.ts";
import { lease } from "./formats/lease.ts";
import { patroni } from "./formats/patroni.ts";
import { pekko } from "./formats/pekko.ts";
import { spring } from "./formats/spring.ts";
import type { LockObject, ObjectKind } from "./object.ts";

interface StyleRow {
  format: Format;
  /** The kinds of object that can carry it. */
  on: ObjectKind[];
  /** The electors also write a Lease of the same name. */
  pair?: true;
}

/** Every style of lock. An object has the first one that recognises it. */
const ROWS = {
  pekko: { format: pekko, on: ["lease"] },
  lease: { format: lease, on: ["lease"] },
  configmap: { format: annotation, on: ["configmap"] },
  endpoints: { format: annotation, on: ["endpoints"] },
  "configmap+lease": { format: annotation, on: ["configmap"], pair: true },
  "endpoints+lease": { format: annotation, on: ["endpoints"], pair: true },
  patroni: { format: patroni, on: ["configmap", "endpoints"] },
  spring: { format: spring, on: ["configmap"] },
  "for-life": { format: forLife, on: ["configmap"] },
} satisfies Record<string, StyleRow>;

export type Style = keyof typeof ROWS;
export const STYLES: Record<Style, StyleRow> = ROWS;
export const STYLE_NAMES = Object.keys(ROWS) as Style[];

/** The style of `object` taken alone, or undefined if it is no lock. */
export function recognise(object: LockObject): Style | undefined {
  return STYLE_NAMES.find((name) => STYLES[name].on.includes(object.kind) && STYLES[name].format.recognises(object));
}

/** The pair that a lock of `style` can be half of. */
export function pairedStyle(style: Style): Style | undefined {
  const { format, on } = STYLES[style];
  return STYLE_NAMES.find(
    (name) => STYLES[name].pair && STYLES[name].format === format && STYLES[name].on[0] === on[0],
  );
}
