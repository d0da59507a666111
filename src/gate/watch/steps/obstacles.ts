/** Why a watched workload has no gate of ours for now. It still gets the fast failover. */

import { apiAddressProgram } from "../../../lock/api-address.ts";
import { type Gate, isAttended, stands, type Watcher } from "../../../lock/gate.ts";
import { nameOf, sameName } from "../../../lock/object.ts";
import { isMeantToRun, type PodHistory } from "../../../lock/pod.ts";
import { type Remark, remark } from "../../../output/words/outcome.ts";
import { arePeers } from "../../steps/gates.ts";
import type { GateView } from "../../steps/view.ts";

/** Each write to a lock is checked against each gate. */
export const MAX_GATES = 100;

export interface Obstacle extends Remark {
  /** Another run has the gate, and does the reporting. */
  isYielding?: boolean;
}

export const TOO_MANY = remark(`a watcher keeps at most ${MAX_GATES} gates`);

/** `isChosen` if it was named, or selected by its labels. */
export function whyNever({ workloads: [workload], survey }: GateView, isChosen: boolean): Obstacle | undefined {
  const [program] = survey.traced.flatMap(({ lock }) => apiAddressProgram(lock) ?? []);
  if (program) return remark(`${program} holds the API server's address with it`);
  const isSystem = workload.namespace === "kube-system" && !isChosen;
  return isSystem ? remark("it is in kube-system, and you did not choose it by name or label") : undefined;
}

/** `itsPod` is what we know of the Pod of the watcher that has the gate. */
export function whyYield(gate: Gate, us: Watcher, itsPod: PodHistory | undefined, serverNowMs: number) {
  const { watcher } = gate;
  if (!stands(gate, serverNowMs) || !isAttended(gate, serverNowMs) || watcher?.id === us.id) return undefined;
  const isOurPod = watcher?.pod && us.pod && sameName(watcher.pod, us.pod);
  if (isOurPod || (itsPod && !(itsPod.current && isMeantToRun(itsPod.current)))) return undefined;
  const who = watcher ? "another watcher" : "a run of migrate";
  return { ...remark(`${who} attends to the gate on ${nameOf(gate.workloads[0])}`), isYielding: true };
}

/** A watcher meets many workloads with one sidecar or account. Those whose logs ask for different locks share none. */
export function mayShareLocks(one: GateView, other: GateView): boolean {
  const askedFor = ({ logs }: GateView) => [...logs.values()].flatMap(({ main }) => main?.mentions ?? []);
  const [ours, theirs] = [askedFor(one), askedFor(other)];
  const isCommon = ours.some((lock) => theirs.some((it) => sameName(it, lock)));
  return (isCommon || ours.length === 0 || theirs.length === 0) && arePeers(one, other);
}
