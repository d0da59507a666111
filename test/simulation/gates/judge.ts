/** Under one lock, the election's own limits apply as ever. Under two, they excuse nothing. */

import type { Gate } from "../../../src/lock/gate.ts";
import { nameOf } from "../../../src/lock/object.ts";
import type { Elector } from "../elector.ts";
import { type Author, Judge } from "../judge.ts";
import type { Replica } from "../replica.ts";
import { Violation } from "../timeline.ts";

export class GateJudge extends Judge {
  private readonly unwatched = new Set<Replica>();

  override leads(elector: Elector): void {
    const { replica, role } = elector.host;
    for (const other of this.leadersOf(role.index).filter(({ lock }) => lock !== nameOf(role.lock))) {
      const rival = other.elector.host.replica;
      if (this.unwatched.has(rival) || this.unwatched.has(replica)) other.excuse = "unwatchedDeletion";
      else
        throw new Violation(
          `two leaders: ${replica.name} under ${nameOf(role.lock)}, and ${rival.name} under ${other.lock}`,
        );
    }
    super.leads(elector);
  }

  /** A run has stored a gate over `before`. It cannot know that a Pod went by force if no run has told it so. */
  stored(author: Author, before: Gate | undefined): void {
    for (const replica of this.world.workload.replicas) {
      const isRemembered = before?.pods.some(({ uid, vanished }) => uid === replica.uid && vanished);
      if (replica.isRemoved && !author.podsSeen.has(replica.uid) && !isRemembered) this.unwatched.add(replica);
    }
  }
}
