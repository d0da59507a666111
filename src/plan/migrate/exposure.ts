/** Warnings about electors that a fence will not hold back once we have gone, or that it will harm. */

import { isExposed } from "../../lock/fence.ts";
import { nameOf } from "../../lock/object.ts";
import { type Finding, finding } from "../outcome.ts";
import { type LegOptions, type Move, targetLibrary } from "./move.ts";

const POLICY = {
  purpose: "for the policy, to pass to `kubectl apply -f -`",
  command: ["leader", "manifests", "policy"],
};

function withoutPolicy(policyInForce: false | undefined): string {
  return policyInForce === false ? "the admission policy is not in force" : "unless the admission policy is in force";
}

/** Before the first write, about the fence that the run is to leave, where the locks show their library. */
export function libraryWarning(move: Move, { reserveOnly }: LegOptions, policyInForce: boolean | undefined) {
  const { lock } = reserveOnly ? move.target : move.source;
  const library = reserveOnly ? targetLibrary(move) : move.source.library;
  if (!library || !lock.timed) return undefined;
  const user = `${nameOf(lock)} is for ${library.title}`;
  const canBar = lock.parts[0].format.bar !== undefined;
  if (canBar && library.crashesOnBar && !reserveOnly) {
    return finding(`${user}, which crashes on a seal: any old Pod that remains will keep restarting`);
  }
  if (policyInForce) return undefined;
  const lacking = withoutPolicy(policyInForce);
  if (canBar) {
    const message = `${lacking}: ${user}, which crashes on this reservation: new Pods will keep restarting until you go on`;
    return library.crashesOnBar ? finding(message, POLICY) : undefined;
  }
  const message = `${lacking}: ${user}, which breaks into an unattended fence after one lease, and gives two leaders`;
  return library.hasOwnDuration ? finding(message, POLICY) : undefined;
}

/** At the end of a run, about the fences that it leaves, whatever their library. */
export function unattendedWarning(moves: Move[], policyInForce: boolean | undefined): Finding | undefined {
  const locks = moves.flatMap(({ source, target }) => [source.lock, target.lock]);
  const exposed = locks.filter(({ parts }) => isExposed(parts[0])).map(nameOf);
  if (policyInForce || exposed.length === 0) return undefined;
  return finding(
    `${withoutPolicy(policyInForce)}: left unattended, ${exposed.join(" and ")} will not hold back client-go before ` +
      "0.27, Istio, the official Java and Python clients or the C# client before 19.0.2",
    POLICY,
  );
}
