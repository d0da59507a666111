/** The next write to a gate that stays: its stage and its Pods, what it shares, and its deadline. */

import { attendMsOf, quietMsOf } from "../../lock/gate.ts";
import { formatTime, parseTime } from "../../lock/time.ts";
import type { Facts } from "../../runtime/steps/facts.ts";
import { leaseMsAt } from "../../safety/gate-ledger.ts";
import { SETTLING_MS } from "../../safety/gate-share.ts";
import { isPermit, mayOpen } from "../../safety/permit.ts";
import { type GateAct, type GateUpdate, isNews } from "./acts.ts";
import { isUpToDate } from "./looks.ts";
import { type GateOptions, SHORTEST_LAPSE_MS } from "./options.ts";
import type { GateState } from "./state.ts";
import { updateFor } from "./update.ts";
import type { GateFacts } from "./view.ts";
import { mayBeChanging } from "./wanted.ts";

/** We move the deadline this many times within `--lapse`. */
export const MOVES = 5;

/**
 * A watcher cannot put an upgrade off until the lock is shared. So until then its gate lapses soon, and a kept lock waits
 * for a dead watcher little longer than for its own expiry.
 */
export function lapseMsOf({ watcher, lapseMs }: GateOptions, isAboutToShare: boolean): number {
  return watcher && isAboutToShare && Number.isFinite(lapseMs) ? SHORTEST_LAPSE_MS : lapseMs;
}

export function deadlineFrom({ serverNowMs }: Facts, lapseMs: number): string | undefined {
  return Number.isFinite(lapseMs) ? formatTime(serverNowMs + lapseMs) : undefined;
}

/** An upgrade is about to rely on the gate. */
export function isBeforeUpgrade({ options, facts }: GateFacts): boolean {
  return options.reserveOnly || facts.upgrade.state === "pending";
}

/** `awaitsShare`: the upgrade had better not begin yet, since in a moment a kill would cost its lock nothing. */
export function upkeepOf(
  state: GateState,
  wanted: string | undefined,
  ledger: GateFacts,
): { write?: GateAct; isShareDue: boolean; awaitsShare: boolean } {
  const { gate, view, facts, options } = ledger;
  const { nowMs, serverNowMs } = facts;
  const { pods, setAtMs = nowMs } = state;
  const rights = updateFor(state, wanted, ledger);

  const share = view.hasNoGate ? [] : mayOpen({ ledger, pods, to: "share" }, nowMs);
  const patienceMs = Math.min(2 * leaseMsAt(ledger), options.timeoutMs / 2);
  const isShareDue = isPermit(share) || share[0]?.why === "unsettled";
  const awaitsShare =
    isBeforeUpgrade(ledger) && isShareDue && !state.isReady && !state.sawOther && nowMs < setAtMs + patienceMs;

  const sharedByMs = (state.turnedAtMs ?? setAtMs) + 2 * leaseMsAt(ledger) + SETTLING_MS;
  const lapseMs = lapseMsOf(options, isShareDue && nowMs < sharedByMs);
  const deadline = deadlineFrom(facts, lapseMs);
  const mayLapse = deadline !== undefined && (!isBeforeUpgrade(ledger) || awaitsShare || rights.stage === "setting");
  const isCommandRunning = mayBeChanging(state, ledger);
  const lapse = mayLapse ? mayOpen({ ledger, pods, to: "withdraw", isCommandRunning, deadline }, nowMs) : [];
  const update: GateUpdate = {
    ...rights,
    ...(!isPermit(lapse) && { deadline: undefined }),
    ...(isUpToDate(ledger) && { formerDeadline: undefined }),
  };

  const leftMs = (parseTime(gate.deadline) ?? 0) - serverNowMs;
  const moved = isPermit(lapse) && leftMs <= lapseMs * (1 - 1 / MOVES) ? lapse : undefined;
  const hasNews = isNews(gate, update);
  const permit = hasNews ? undefined : isPermit(share) ? share : moved;
  const isDue = hasNews || quietMsOf(gate, serverNowMs) >= attendMsOf(options);
  return {
    write: permit ? { do: "let-in", permit } : isDue ? { do: "update", update } : undefined,
    isShareDue,
    awaitsShare,
  };
}
