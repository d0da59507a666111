/** Who led when, from the Events that client-go leaves on a lock, and how each term ended. */

import { podOf } from "../../lock/holder.ts";
import { hostOf } from "../../lock/identity.ts";
import { mainPart, objectRefsOf } from "../../lock/lock.ts";
import { FIELD_MANAGER } from "../../lock/object.ts";
import { type Exit, type Pod, workloadKey } from "../../lock/pod.ts";
import { isLed, type LockEvent, type LockReport } from "../../lock/report.ts";
import { formatSpan, MINUTE_MS, SECOND_MS } from "../../lock/time.ts";
import { podCommand } from "../../output/words/commands.ts";
import { counted } from "../../output/words/grammar.ts";
import { type Observations, podsOf, usersOf } from "./observations.ts";
import { type Problem, problem } from "./problem.ts";

const FLAPPING_TERMS = 4;
const FLAPPING_MS = 30 * MINUTE_MS;
/** The reasons of our own Events that may leave a lock closed. */
const CLOSINGS = ["Migrated", "MigrationAborted", "Unfinished"];

export interface Term {
  identity: string;
  fromMs: number;
  /** When it ended, or else when the next began. */
  untilMs: number | undefined;
  /** The time from its known end to the next. With `wasClosed`, the plugin had closed the lock then. */
  gap?: { ms: number; wasClosed: boolean };
  pod: Pod | undefined;
  /** A Pod's status has only the last exit of each container. */
  exit: (Exit & { container: string }) | undefined;
}

export function eventsOf({ lock }: LockReport, { events }: Observations): LockEvent[] {
  return (events.get(workloadKey(lock)) ?? [])
    .filter(({ kind }) => objectRefsOf(lock).some((ref) => ref.kind === kind))
    .sort((a, b) => (a.timeMs ?? 0) - (b.timeMs ?? 0));
}

/** Whether its Events are worth reading. A process that restarts under one identity adds no transition. */
export function mayBeFlapping({ lock, holder }: LockReport, serverNowMs: number): boolean {
  const { acquireMs = 0, transitions = 0 } = mainPart(lock).record;
  return holder !== undefined && serverNowMs - acquireMs < FLAPPING_MS && transitions >= FLAPPING_TERMS - 1;
}

export function termsOf(report: LockReport, scene: Observations): Term[] {
  // Both halves of a pair get each Event, and the server folds repeated ones into one with a count.
  const events = eventsOf(report, scene);
  const starts = events
    .filter(({ kind }) => kind === report.lock.kind)
    .flatMap(({ message, timeMs, createdMs, count = 1 }) => {
      const identity = /^(.+) became leader$/.exec(message)?.[1];
      const times = count > 1 ? [createdMs, timeMs] : [timeMs];
      return times.flatMap((fromMs) => (identity && fromMs !== undefined ? { identity, fromMs } : []));
    })
    .sort((a, b) => a.fromMs - b.fromMs);
  const pods = usersOf(report, scene).flatMap(({ workload }) => podsOf(workload, scene));
  return starts.map(({ identity, fromMs }, index) => {
    const host = hostOf(identity);
    const named = pods.filter(({ name, hostname, node }) => name === host || (hostname === undefined && node === host));
    const pod = identity === report.holder?.identity ? podOf(report.holder) : named.length === 1 ? named[0] : undefined;
    const exits = (pods.find(({ uid }) => uid === pod?.uid)?.containers ?? []).flatMap(({ name, lastExit }) =>
      lastExit ? { ...lastExit, container: name } : [],
    );
    const exit = exits.find(
      ({ startedMs = 0, finishedMs = 0 }) => startedMs <= fromMs + SECOND_MS && fromMs <= finishedMs,
    );
    const nextMs = starts[index + 1]?.fromMs;
    const within = events.filter(({ timeMs = 0 }) => fromMs <= timeMs && timeMs < (nextMs ?? Number.POSITIVE_INFINITY));
    const closing = within.find(({ reporter, reason }) => reporter === FIELD_MANAGER && CLOSINGS.includes(reason));
    const stop = within.find(({ message }) => message === `${identity} stopped leading`);
    const isCurrent = nextMs === undefined && identity === report.holder?.identity && isLed(report);
    const lastRenewalMs = nextMs === undefined ? mainPart(report.lock).renewedAtMs : undefined;
    const ends = isCurrent ? [] : [exit?.finishedMs, closing?.timeMs, stop?.timeMs, lastRenewalMs, nextMs];
    const [untilMs] = ends.filter((ms) => ms !== undefined).sort((a, b) => a - b);
    const gapMs = (nextMs ?? 0) - (untilMs ?? 0);
    const gap = gapMs > SECOND_MS ? { ms: gapMs, wasClosed: closing !== undefined } : undefined;
    return { identity, fromMs, untilMs, gap, pod, exit };
  });
}

/** A rollout also changes the leader several times, so it takes a container that exits, or a Pod that keeps coming back. */
export function flapping(report: LockReport, scene: Observations): Problem | undefined {
  const recent = termsOf(report, scene).filter(({ fromMs }) => scene.serverNowMs - fromMs < FLAPPING_MS);
  const [first] = recent;
  if (!first || recent.length < FLAPPING_TERMS) return undefined;
  const { pod, exit } = recent.findLast((term) => term.exit && !term.pod?.terminating) ?? {};
  const span = formatSpan(scene.serverNowMs - first.fromMs);
  const why = pod && exit ? `; container ${exit.container} of pod ${pod.name} ${exitWords(exit)} while it led` : "";
  const advice =
    pod && exit
      ? { purpose: "to see why", command: podCommand("logs", pod, "-c", exit.container, "--previous") }
      : { purpose: "to follow the changes", command: ["leader", "ls", "-n", report.lock.namespace, "--watch"] };
  const message = `the leader changed ${recent.length} times in ${span}${why}`;
  const comesBack = recent.some((one) => one.pod && recent.filter((it) => it.pod?.uid === one.pod?.uid).length > 2);
  return { ...problem("flapping", report.lock, message, advice), mayBeNormal: !exit && !comesBack };
}

/** Someone leads again, but a container that has exited says why it had to give the lock up. */
export function lostLock(report: LockReport, scene: Observations): Problem | undefined {
  const quotes = usersOf(report, scene).flatMap(
    ({ workload }) => scene.inquiries.get(workloadKey(workload))?.quotes ?? [],
  );
  const quote = quotes.find(
    ({ hasFailed, isOfElection, text }) => hasFailed && (isOfElection || /leader ?election lost/i.test(text)),
  );
  const container = quote?.pod.containers.find(({ name }) => name === quote.container);
  if (!isLed(report) || !quote || !container?.lastExit) return undefined;
  const { pod } = quote;
  const ago = formatSpan(scene.serverNowMs - (container.lastExit.finishedMs ?? scene.serverNowMs));
  const message = `container ${container.name} of pod ${pod.name} exited over its election ${ago} ago, with ${counted(container.restarts, "restart")} in all`;
  const logs = { purpose: "to see why", command: podCommand("logs", pod, "-c", container.name, "--previous") };
  return { ...problem("lost-lock", report.lock, message, logs), mayBeNormal: true };
}

export function exitWords({ reason, code }: Exit): string {
  return `exited with ${code} (${reason})`;
}
