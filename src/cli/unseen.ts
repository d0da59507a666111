import { type Finding, finding } from "../plan/outcome.ts";
import { note } from "../render/streams.ts";
import type { Cluster } from "../run/cluster.ts";

/** The rights that a command has done without since it last said so. */
export function deniedRights(cluster: Cluster): Finding | undefined {
  const denied = cluster.takeDenials();
  return denied.length > 0 ? finding(`you are not allowed to ${denied.join(", ")}`) : undefined;
}

export function warnUnseen(cluster: Cluster, unseen: string[]): void {
  const why = deniedRights(cluster)?.message;
  if (unseen.length > 0) note(`warning: we could not see ${unseen.join(", ")}, and conclude nothing about those`);
  if (why) note(unseen.length > 0 ? `  ${why}` : `warning: ${why}`);
}
