/** What comes before a release's first write. Up to here, a dry run and a real one are the same. */

import { inLanes } from "../holders/lanes.ts";
import { groupBy, uniqueBy } from "../lock/groups.ts";
import { keyOf, nameOf } from "../lock/object.ts";
import { describeRights, rightsToWrite, rightToEvict } from "../lock/rights.ts";
import { listed } from "../output/words/grammar.ts";
import { type Remark, remark } from "../output/words/outcome.ts";
import type { Driver, Review } from "../runtime/driver.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import { rehearseAll } from "../runtime/rehearse.ts";
import { lackOfRights, missingRights } from "../runtime/rights.ts";
import { type Effect, isChange, isWrite } from "../runtime/steps/effects.ts";
import type { EarlyEnd } from "../runtime/steps/ends.ts";
import type { Facts } from "../runtime/steps/facts.ts";
import { refusal } from "../runtime/steps/refusals.ts";
import { fenceTrials, openTrials } from "../runtime/steps/rehearsal.ts";
import type { Member } from "./steps/group.ts";
import type { ReleaseOptions } from "./steps/options.ts";
import { isPreferring } from "./steps/placement.ts";
import { describePlan, needsConsent } from "./steps/plan.ts";
import { evictionBlocked, type ReleaseRefusal } from "./steps/refusals.ts";
import { fenceLastsS } from "./steps/release.ts";

export class ReleaseReview {
  /** By the member's index. The next step ends these. */
  readonly refusals = new Map<number, ReleaseRefusal>();
  private readonly env: EnvWithProgress;
  private readonly driver: Driver;
  private readonly options: ReleaseOptions;
  private readonly warnings: Remark[][];
  private isCleared = false;

  constructor(env: EnvWithProgress, driver: Driver, options: ReleaseOptions, warnings: Remark[][]) {
    this.env = env;
    this.driver = driver;
    this.options = options;
    this.warnings = warnings;
  }

  /** `effects` are those that the step of `members` lets through. */
  async of(members: Member[], effects: Effect[], facts: Facts): Promise<Review<EarlyEnd>> {
    const { dryRun } = this.options;
    const active = members.filter(({ end }) => !end);
    const hasWatched = ({ release }: Member) => {
      const { silentMs, rules } = facts.history(release.first);
      return silentMs >= rules.shortWatchMs;
    };
    if (this.isCleared || !(effects.some(isChange) || (dryRun !== "none" && active.some(hasWatched)))) return "go";

    const refusals = await inLanes(members, (member) => this.check(member, facts));
    for (const [index, found] of refusals.entries()) if (found !== undefined) this.refusals.set(index, found);
    if (refusals.some(Boolean)) return "again";

    for (const warning of this.warningsOf(members)) this.env.progress.warn(warning);
    this.isCleared = true;
    const mustAsk = active.some((member) => needsConsent(member, facts));
    const steps = describePlan(active, facts);
    const answer = await this.driver.consent({ steps, dryRun, mustAsk, rehearse: () => this.rehearse(active) });
    if (answer === "go") this.announceExtras(active);
    return answer;
  }

  private async check({ release, effects, isExtra, end }: Member, facts: Facts): Promise<ReleaseRefusal | undefined> {
    if (end) return undefined;
    const { cluster } = this.env;
    const { dryRun, force } = release.options;
    const history = facts.history(release.first);
    const pods = effects.flatMap((effect) => (effect.kind === "evict" ? effect.pod : []));
    const missing = await missingRights(cluster, [...rightsToWrite(history.lock, true), ...pods.map(rightToEvict)]);
    if (missing.length > 0 && isExtra) return refusal("rights", `you may not ${describeRights(missing)}`);
    if (missing.length > 0) throw lackOfRights(missing);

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

  private warningsOf(members: Member[]): Remark[] {
    const all = members.flatMap(({ end, isExtra, release: { first, likelyPod } }, index): Remark[] => {
      if (!end) return this.warnings[index] ?? [];
      const isEvicted = members.some((it) =>
        it.effects.some((e) => e.kind === "evict" && e.pod.uid === likelyPod?.uid),
      );
      if (!(isExtra && isEvicted && likelyPod && end.how === "refused")) return [];
      return [
        remark(`pod ${likelyPod.name} also holds ${nameOf(first)}, which we will not free: ${end.refusal.message}`),
      ];
    });
    return uniqueBy(all, ({ message }) => message);
  }

  /** The server's objection to the first eviction that it has one against. */
  private async rehearse(members: Member[]): Promise<string | undefined> {
    const objections = await inLanes(members, ({ effects, awaitsEviction }) =>
      this.driver.rehearse(awaitsEviction ? effects.filter(isWrite) : effects),
    );
    return objections.find(Boolean);
  }

  /** Where there is no question, no plan is shown either. */
  private announceExtras(members: Member[]): void {
    const extras = groupBy(members, ({ isExtra, release: { likelyPod } }) =>
      isExtra && likelyPod ? keyOf(likelyPod) : undefined,
    );
    for (const some of extras.values()) {
      const pod = some[0]?.release.likelyPod;
      const locks = listed(some.map(({ release }) => nameOf(release.first)));
      if (pod) this.env.progress.step(`pod ${pod.name} also holds ${locks}, which we will free too`);
    }
  }
}
