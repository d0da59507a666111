/** What the user asked of a release. */

import { type Again, sharedFlags, switches } from "../../runtime/steps/again.ts";
import type { RunOptions } from "../../runtime/steps/options.ts";

export interface ReleaseOptions extends RunOptions {
  force: boolean;
  /** The name of the Pod that should lead. */
  to?: string;
  /** The Node that leadership should leave. */
  node?: string;
  /** `words` name locks and workloads. With -A there is no namespace. */
  scope: { words: string[]; namespace: string | undefined };
}

export function releaseAgain(asked: ReleaseOptions): Again<ReleaseOptions> {
  return (changes) => {
    const options = { ...asked, ...changes };
    const { scope, node, force, evict, to } = options;
    return [
      ...["leader", "release", ...scope.words, ...(node ? ["--node", node] : [])],
      ...(scope.namespace ? ["-n", scope.namespace] : ["-A"]),
      ...[...switches({ force, evict }), ...(to ? ["--to", `pod/${to}`] : [])],
      ...sharedFlags(options),
    ];
  };
}
