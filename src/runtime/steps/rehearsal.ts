/** Each kind of write that a run will need, for admission to check before anyone is deposed. */

import { mayBeDropped } from "../../lock/deployers.ts";
import { type Fence, fenceChange, GUARDED_LABEL } from "../../lock/fence.ts";
import { type Part, readPart } from "../../lock/lock.ts";
import { MARKER_ANNOTATION, type Role } from "../../lock/marker.ts";
import { applyChange, type LockObject, type Rehearsal } from "../../lock/object.ts";
import type { LockHistory } from "../../safety/ledger.ts";
import { openRehearsal } from "../../safety/permit.ts";
import { markerFor } from "./fences.ts";

export type Act = "fence" | "seal" | "reserve" | "open";

export interface Trial {
  act: Act;
  part: Part;
  change: Rehearsal;
}

const ACTS: Record<Role, Act> = { releasing: "fence", fenced: "fence", reserved: "reserve", sealed: "seal" };

export function fenceTrials(history: LockHistory, role: Role, serverNowMs: number, lastsS?: number): Trial[] {
  const displaced = role === "releasing" || role === "fenced" ? [{ identity: "" }] : [];
  const fence: Fence = { marker: { ...markerFor(history, role, 0), displaced }, serverNowMs, lastsS };
  return history.lock.parts.map((part) => ({
    act: ACTS[role],
    part,
    change: { ...fenceChange(unversioned(part), fence), isRehearsal: true },
  }));
}

/** The opening of a lock that does not exist yet can be tried only once it does. */
export function openTrials({ lock }: LockHistory, serverNowMs: number): Trial[] {
  return lock.parts.map(unversioned).flatMap(({ object, ...part }): Trial[] => {
    return object
      ? [{ act: "open", part: { ...part, object }, change: openRehearsal({ ...part, object }, serverNowMs) }]
      : [];
  });
}

/** What admission does to a write, going by the server's answer to its trial. Other fields are its business. */
export function alterationOf({ part, change }: Trial, stored: LockObject | undefined): string | undefined {
  const wanted = applyChange(part.object, change);
  if (!wanted || !stored) return undefined;
  const differ = (of: (object: LockObject) => unknown) => of(stored) !== of(wanted);
  const [sent, got] = [wanted, stored].map((object) => readPart(part.ref, part.format, object).record);
  const differences: [string, boolean][] = [
    [`change or remove the annotation ${MARKER_ANNOTATION}`, differ((it) => it.annotations[MARKER_ANNOTATION])],
    [`change or remove the label ${GUARDED_LABEL}`, differ((it) => it.labels[GUARDED_LABEL])],
    [
      `change the ${part.format.timed ? "holder" : "owner"}`,
      got?.holder !== sent?.holder || got?.barred !== sent?.barred,
    ],
    [
      "remove the annotations that keep an upgrade from deleting it",
      !mayBeDropped(wanted) && mayBeDropped(part.object) && mayBeDropped(stored),
    ],
    ["change the lease duration", got?.durationS !== sent?.durationS],
    ["change the time of renewal", got?.renewMs !== sent?.renewMs],
  ];
  return differences.find(([, differs]) => differs)?.[0];
}

function unversioned(part: Part): Part {
  return { ...part, object: part.object && { ...part.object, resourceVersion: "" } };
}
