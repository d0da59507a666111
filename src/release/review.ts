/** What comes before a release's first write. Up to here, a dry run and a real one are the same. */

import { inLanes } from "../holders/lanes.ts";
import { nameOf } from "../lock/object.ts";
import { describeRights, rightsToWrite, rightToEvict } from "../lock/rights.ts";
import { SECOND_MS } from "../lock/time.ts";
import { listed } from "../output/words/grammar.ts";
import { remark } from "../output/words/outcome.ts";
import type { Driver, Machine, Review } from "../runtime/driver.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import { rehearseAll } from "../runtime/rehearse.ts";
import { missingRights } from "../runtime/rights.ts";
import { type Effect, isWrite } from "../runtime/steps/effects.ts";
import type { EarlyEnd } from "../runtime/steps/ends.ts";
import type { Facts } from "../runtime/steps/facts.ts";
import { proofRules } from "../runtime/steps/options.ts";
import { refusal } from "../runtime/steps/refusals.ts";
import { fenceTrials, openTrials } from "../runtime/steps/rehearsal.ts";
import type { Assignment } from "./members.ts";
import { noStandbyWarning } from "./outlook.ts";
import { acts, isReadyForEviction, type Member, type MemberEnd, stepMember } from "./steps/member.ts";
import type { ReleaseOptions } from "./steps/options.ts";
import { isPreferring } from "./steps/placement.ts";
import { describePlan, needsConsent } from "./steps/plan.ts";
import { evictionBlocked, type ReleaseRefusal } from "./steps/refusals.ts";
import { fenceLastsS } from "./steps/release.ts";

export class ReleaseReview {
  /** Those of each lock that the user asked for, once it has been looked up. */
  readonly assigned: Assignment[][] = [];
  /** There is one plan for all locks, to print or to ask about. Otherwise none waits for another. */
  readonly hasPlan: boolean;
  private readonly env: EnvWithProgress;
  private readonly driver: Driver;
  private readonly options: ReleaseOptions;
  private readonly checked = new Set<Assignment>();
  private readonly cleared = new Set<Assignment>();
  private readonly said = new Set<string>();
  /** Aborts once the plan need wait for no lock. */
  private readonly complete = new AbortController();
  private waitsUntilMs: number | undefined;
  private answer: Promise<Review<EarlyEnd>> | undefined;

  constructor(env: EnvWithProgress, driver: Driver, options: ReleaseOptions) {
    const { dryRun, force, evict, assumeStopped } = options;
    this.env = env;
    this.driver = driver;
    this.options = options;
    this.hasPlan = dryRun !== "none" || (env.progress.confirm !== undefined && (force || evict || assumeStopped));
  }

  get all(): Assignment[] {
    return this.assigned.flat();
  }

  machineOf(own: Assignment): Machine<Member, MemberEnd> {
    this.waitsUntilMs ??= this.env.clock.nowMs() + proofRules("release", this.options).shortWatchMs;
    const { waitsUntilMs } = this;
    return {
      first: own.member,
      lock: own.target.lock,
      step: (member, facts) => {
        const mates = this.matesOf(own).map((mate) => mate.member);
        const step = stepMember({ ...member, isCleared: this.cleared.has(own) }, { mates, waitsUntilMs }, facts);
        this.note(own, step.state);
        return step;
      },
      review: (effects, facts) => this.review(own, effects, facts),
    };
  }

  /** Tells those who may be waiting for this lock how it stands. */
  note(own: Assignment, member: Member): void {
    const standing = (it: Member) => [it.effects.length === 0, isReadyForEviction(it), it.end?.how].join();
    const isNews = standing(member) !== standing(own.member);
    own.member = member;
    if (isNews && this.matesOf(own).length > 0) this.driver.observer.wake();
    if (this.hasPlan && this.all.every((it) => it.member.end || this.checked.has(it))) this.complete.abort("complete");
  }

  private matesOf(own: Assignment): Assignment[] {
    const { pod } = own.target;
    return pod && this.options.evict ? this.all.filter((it) => it !== own && it.target.pod?.uid === pod.uid) : [];
  }

  private async review(own: Assignment, effects: Effect[], facts: Facts): Promise<Review<MemberEnd>> {
    const { member } = own;
    const isDue = acts(member) || (this.options.dryRun !== "none" && hasWatched(member, facts));
    if (isDue && !this.checked.has(own)) {
      const refusal = await this.check(member, facts);
      if (refusal) return { end: { how: "refused", refusal } };
      this.checked.add(own);
      this.note(own, member);
    }
    if (this.cleared.has(own) || !(isDue || this.answer)) {
      if (effects.some(({ kind }) => kind === "evict")) this.announceOthers(own);
      return "go";
    }
    if (this.hasPlan && !this.answer && !(await this.isPlanReady())) return "again";
    if (this.hasPlan) this.answer ??= this.ask();
    const answer = await this.answer;
    if (typeof answer === "object") return answer;
    if (!this.checked.has(own)) return "go";
    this.warnOf(own);
    this.cleared.add(own);
    return "again";
  }

  /** A question waits for a lock that we still watch, but not for long: its plan then covers both outcomes. */
  private async isPlanReady(): Promise<boolean> {
    const { clock, interrupt } = this.env;
    const untilMs = this.options.dryRun === "none" ? (this.waitsUntilMs ?? 0) : Number.POSITIVE_INFINITY;
    const { signal } = this.complete;
    // Meanwhile this lock is read as often as ever.
    if (clock.nowMs() < untilMs) await clock.sleep(Math.min(untilMs - clock.nowMs(), SECOND_MS), signal);
    return !interrupt.aborted && (signal.aborted || clock.nowMs() >= untilMs);
  }

  private ask(): Promise<Review<EarlyEnd>> {
    const { facts } = this.driver;
    const active = this.all.filter(({ member }) => !member.end);
    for (const each of active) this.warnOf(each);
    for (const each of active) this.warnOfOthers(each);
    const members = active.map(({ member }) => member);
    const mustAsk = members.some((member) => needsConsent(member, facts));
    const plan = { steps: describePlan(members, facts), dryRun: this.options.dryRun, mustAsk };
    return this.driver.consent({ ...plan, rehearse: () => this.rehearse(members) });
  }

  private async check({ release, effects, isExtra }: Member, facts: Facts): Promise<ReleaseRefusal | undefined> {
    const { cluster } = this.env;
    const { dryRun, force } = release.options;
    const history = facts.history(release.first);
    const pods = effects.flatMap((effect) => (effect.kind === "evict" ? effect.pod : []));
    const missing = await missingRights(cluster, [...rightsToWrite(history.lock, true), ...pods.map(rightToEvict)]);
    const lack = `you are not allowed to ${describeRights(missing)}`;
    if (missing.length > 0)
      return refusal("rights", isExtra ? lack : `${lack}, so ${nameOf(history.lock)} is unchanged`);
    const mayFence =
      pods.length > 0 || effects.some(({ kind }) => kind === "fence") || (force && release.phase.at === "watch");
    if (dryRun === "client" || !(mayFence || isExtra)) return undefined;
    const { serverNowMs } = facts;
    const fences = mayFence ? fenceTrials(history, "releasing", serverNowMs, fenceLastsS(history)) : [];
    const [objection] = await rehearseAll(cluster, [...fences, ...openTrials(history, serverNowMs)]);
    // A preference is written before the eviction, and a refusal must leave nothing behind.
    const [pod] = dryRun === "none" && effects.some(isPreferring) ? pods : [];
    const reason = pod && !objection ? await cluster.evict(pod, true) : undefined;
    return pod && reason ? evictionBlocked(history, pod, reason) : objection;
  }

  /** The server's objection to the first eviction that it has one against. */
  private async rehearse(members: Member[]): Promise<string | undefined> {
    const objections = await inLanes(members, ({ effects, awaitsEviction }) =>
      this.driver.rehearse(awaitsEviction ? effects.filter(isWrite) : effects),
    );
    return objections.find(Boolean);
  }

  private warnOf({ target, outlook, warnings, member }: Assignment): void {
    const { options } = member.release;
    const evicted = this.all.flatMap((it) => (options.evict && !it.member.end && it.target.pod) || []);
    const deposes = !options.to && (options.evict || options.force);
    const alone = deposes ? noStandbyWarning(target, outlook, evicted, options) : undefined;
    for (const warning of alone ? [alone, ...warnings] : warnings) {
      if (this.isNew(warning.message)) this.env.progress.warn(warning);
    }
  }

  private warnOfOthers(own: Assignment): void {
    if (!own.member.effects.some(({ kind }) => kind === "evict")) return;
    for (const { target, member } of this.matesOf(own)) {
      if (!member.isExtra || member.end?.how !== "refused") continue;
      const message = `pod ${target.pod?.name} also holds ${nameOf(target.lock)}, which we will not free: ${member.end.refusal.message}`;
      if (this.isNew(message)) this.env.progress.warn(remark(message));
    }
  }

  /** Where there is no question, no plan is shown either. */
  private announceOthers(own: Assignment): void {
    this.warnOfOthers(own);
    const extras = this.matesOf(own).filter(({ member }) => member.isExtra && !member.end);
    const locks = listed(extras.map(({ target }) => nameOf(target.lock)));
    const news = `pod ${own.target.pod?.name} also holds ${locks}, which we will free too`;
    if (locks && !this.hasPlan && this.isNew(news)) this.env.progress.step(news);
  }

  private isNew(words: string): boolean {
    return this.said.size < this.said.add(words).size;
  }
}

/** A dry run sits out no silence, and waits for no Pod to end. */
function hasWatched({ release }: Member, facts: Facts): boolean {
  const { silentMs, rules, ledUntilMs } = facts.history(release.first);
  const isLeaving = release.phase.at === "step-down" && !release.isOnLostNode;
  return isLeaving || silentMs >= rules.shortWatchMs || facts.nowMs - ledUntilMs >= 2 * rules.shortWatchMs;
}
