/** What comes before a release's first write. Up to here, a dry run and a real one are the same. */

import { inLanes } from "../holders/lanes.ts";
import { groupBy, uniqueBy } from "../lock/groups.ts";
import { keyOf } from "../lock/object.ts";
import { rightsToWrite, rightToEvict } from "../lock/rights.ts";
import type { Driver } from "../runtime/driver.ts";
import type { EnvWithReporter } from "../runtime/env.ts";
import { rehearseAll } from "../runtime/rehearse.ts";
import { lackOfRights, missingRights } from "../runtime/rights.ts";
import { type Effect, isWrite } from "../runtime/steps/effects.ts";
import type { Facts } from "../runtime/steps/facts.ts";
import type { ReleaseOptions } from "../runtime/steps/options.ts";
import type { Warning } from "../runtime/steps/progress.ts";
import type { Refusal } from "../runtime/steps/refusals.ts";
import { fenceTrials, openTrials } from "../runtime/steps/rehearsal.ts";
import type { EarlyEnd } from "../runtime/steps/results.ts";
import { isAct, type Member } from "./steps/group.ts";
import { needsConsent, outlineOfAll } from "./steps/outline.ts";
import { deposeMs, fenceLastsS } from "./steps/release.ts";

export class Review {
  /** By the member's index. The next step ends these. */
  readonly refusals = new Map<number, Refusal>();
  private readonly env: EnvWithReporter;
  private readonly driver: Driver;
  private readonly options: ReleaseOptions;
  private readonly warnings: Warning[][];
  private isCleared = false;

  constructor(env: EnvWithReporter, driver: Driver, options: ReleaseOptions, warnings: Warning[][]) {
    this.env = env;
    this.driver = driver;
    this.options = options;
    this.warnings = warnings;
  }

  /** `effects` are those that the step of `members` lets through. */
  async of(members: Member[], effects: Effect[], facts: Facts): Promise<"go" | "again" | { end: EarlyEnd }> {
    const { dryRun } = this.options;
    const active = members.filter(({ end }) => !end);
    const hasWatched = ({ release }: Member) => {
      const { silentMs, rules } = facts.history(release.first);
      return silentMs >= rules.shortWatchMs;
    };
    if (this.isCleared || !(effects.some(isAct) || (dryRun !== "none" && active.some(hasWatched)))) return "go";

    const refusals = await inLanes(members, async (member) => (member.end ? undefined : this.check(member, facts)));
    for (const [index, refusal] of refusals.entries()) if (refusal) this.refusals.set(index, refusal);
    if (refusals.some(Boolean)) return "again";

    const { reporter } = this.env;
    for (const warning of this.warningsOf(members)) reporter.report({ kind: "warning", warning });
    const plan = outlineOfAll(active, facts);
    if (dryRun !== "none") {
      return {
        end: { how: "dry-run", plan, objection: dryRun === "server" ? await this.rehearse(active) : undefined },
      };
    }
    this.isCleared = true;
    if (reporter.confirm && active.some((member) => needsConsent(member, facts))) {
      return (await this.driver.confirm(plan)) ? "again" : { end: { how: "cancelled" } };
    }
    this.announceExtras(active);
    return "go";
  }

  private async check({ release, effects, isExtra }: Member, facts: Facts): Promise<Refusal | undefined> {
    const { cluster } = this.env;
    const { dryRun, force } = release.options;
    const history = facts.history(release.first);
    const pods = effects.flatMap((effect) => (effect.kind === "evict" ? effect.pod : []));
    const missing = await missingRights(cluster, [...rightsToWrite(history.lock, true), ...pods.map(rightToEvict)]);
    if (missing.length > 0 && isExtra) return { why: "rights", missing };
    if (missing.length > 0) throw lackOfRights(missing);

    const mayFence =
      pods.length > 0 || effects.some(({ kind }) => kind === "fence") || (force && release.phase.at === "watch");
    if (dryRun === "client" || !(mayFence || isExtra)) return undefined;
    const { serverNowMs } = facts;
    const fences = mayFence ? fenceTrials(history, "releasing", serverNowMs, fenceLastsS(history)) : [];
    const [refusal] = await rehearseAll(cluster, [...fences, ...openTrials(history, serverNowMs)]);
    // A preference is written before the eviction, and a refusal must leave nothing behind.
    const [pod] = dryRun === "none" && effects.some(({ kind }) => kind === "prefer") ? pods : [];
    const reason = pod && !refusal ? await cluster.evict(pod, true) : undefined;
    return pod && reason
      ? { why: "eviction-blocked", lock: history.lock, pod, reason, deposeMs: deposeMs(history) }
      : refusal;
  }

  private warningsOf(members: Member[]): Warning[] {
    const all = members.flatMap(({ end, isExtra, release: { first, likelyPod } }, index): Warning[] => {
      if (!end) return this.warnings[index] ?? [];
      const isEvicted = members.some((it) =>
        it.effects.some((e) => e.kind === "evict" && e.pod.uid === likelyPod?.uid),
      );
      return isExtra && isEvicted && likelyPod && end.how === "refused"
        ? [{ about: "left-behind", pod: likelyPod, lock: first, refusal: end.refusal }]
        : [];
    });
    return uniqueBy(all, (warning) => JSON.stringify(warning));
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
      if (pod) this.env.reporter.report({ kind: "also-held", pod, locks: some.map(({ release }) => release.first) });
    }
  }
}
