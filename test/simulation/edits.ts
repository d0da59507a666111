/** Checks that a write of the plugin has changed nothing but the election's record and our own marks. */

import { ELECTION_ANNOTATION } from "../../src/lock/formats/annotation.ts";
import { type LockObject, nameOf } from "../../src/lock/object.ts";
import { MARKER, PREFERENCE, recordOf } from "./records.ts";
import { Violation } from "./timeline.ts";

const OURS = [MARKER, PREFERENCE, ELECTION_ANNOTATION, "kubectl-leader/guarded"];

export class Edits {
  /** By UID. A barred record shows no count, and the one that it replaced must come back. */
  private readonly transitions = new Map<string, number>();

  /** The UIDs of the objects that the plugin has created. */
  readonly made = new Set<string>();

  check(before: LockObject, after: LockObject | undefined): void {
    const name = nameOf(before);
    if (!after) {
      const isBare = before.kind === "configmap" && !before.holdsData;
      const isForLife = !(ELECTION_ANNOTATION in before.annotations);
      if (!isBare || !(isForLife || this.made.has(before.uid))) throw new Violation(`${name} was deleted`);
      return;
    }
    if (foreignPart(before) !== foreignPart(after)) throw new Violation(`foreign fields of ${name} were changed`);
    const least = recordOf(before)?.leaderTransitions ?? this.transitions.get(before.uid) ?? 0;
    const count = recordOf(after)?.leaderTransitions ?? least;
    if (count < least) throw new Violation(`the transitions of ${name} fell from ${least} to ${count}`);
    this.transitions.set(before.uid, count);
  }
}

function foreignPart({ labels, annotations, holdsData }: LockObject): string {
  let text = String(holdsData);
  for (const fields of [labels, annotations])
    for (const key in fields) if (!OURS.includes(key)) text += ` ${key}=${fields[key]}`;
  return text;
}
