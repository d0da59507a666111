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

/** What admission did to a write. Other fields are its business. */
export type Alteration = "marker" | "label" | "record" | "duration" | "times" | "owner" | "keep";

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

/** `stored` is the server's answer to the trial. */
export function alterationOf({ part, change }: Trial, stored: LockObject | undefined): Alteration | undefined {
  const wanted = applyChange(part.object, change);
  if (!wanted || !stored) return undefined;
  const [sent, got] = [wanted, stored].map((object) => readPart(part.ref, part.format, object).record);
  const differences: [Alteration, boolean][] = [
    ["marker", stored.annotations[MARKER_ANNOTATION] !== wanted.annotations[MARKER_ANNOTATION]],
    ["label", stored.labels[GUARDED_LABEL] !== wanted.labels[GUARDED_LABEL]],
    [part.format.timed ? "record" : "owner", got?.holder !== sent?.holder || got?.barred !== sent?.barred],
    ["keep", !mayBeDropped(wanted) && mayBeDropped(part.object) && mayBeDropped(stored)],
    ["duration", got?.durationS !== sent?.durationS],
    ["times", got?.renewMs !== sent?.renewMs],
  ];
  return differences.find(([, differs]) => differs)?.[0];
}

function unversioned(part: Part): Part {
  return { ...part, object: part.object && { ...part.object, resourceVersion: "" } };
}
