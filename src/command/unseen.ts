import type { Cluster } from "../kube/cluster.ts";
import { note } from "../output/streams.ts";
import { type Remark, remark } from "../output/words/outcome.ts";

/** The rights that a command has done without since it last said so. */
export function deniedRights(cluster: Cluster): Remark | undefined {
  const denied = cluster.takeDenials();
  return denied.length > 0 ? remark(`you are not allowed to ${denied.join(", ")}`) : undefined;
}

export function warnUnseen(cluster: Cluster, unseen: string[]): void {
  const why = deniedRights(cluster)?.message;
  if (unseen.length > 0) note(`warning: we could not see ${unseen.join(", ")}, and conclude nothing about those`);
  if (why) note(unseen.length > 0 ? `  ${why}` : `warning: ${why}`);
}
