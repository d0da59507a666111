/** Each refusal with its evidence and the way forward. */

import { GUARDED_LABEL } from "../../lock/fence.ts";
import { describeHolder } from "../../lock/holder.ts";
import { electorsThatBreakIn } from "../../lock/library.ts";
import { holderOf } from "../../lock/lock.ts";
import { MARKER_ANNOTATION } from "../../lock/marker.ts";
import { keyOf, nameOf } from "../../lock/object.ts";
import { describeLack } from "../../lock/rights.ts";
import { formatSpan, MINUTE_MS } from "../../lock/time.ts";
import { finalizerAdvice, migrationAdvice, POLICY_ADVICE } from "../../output/words/commands.ts";
import { either } from "../../output/words/grammar.ts";
import { leadersWords, leaderWords } from "../../output/words/names.ts";
import { type Advice, type Finding, finding } from "../../output/words/outcome.ts";
import { currentLeader, type LockHistory } from "../../safety/ledger.ts";
import type { Again } from "./again.ts";
import { MAX_DURATION_MS } from "./options.ts";
import type { Refusal } from "./refusals.ts";
import type { Alteration } from "./rehearsal.ts";

const MAX_CANDIDATES_NAMED = 10;
const ALTERATIONS: Record<Alteration, string> = {
  marker: `change or remove the annotation ${MARKER_ANNOTATION}`,
  label: `change or remove the label ${GUARDED_LABEL}`,
  record: "change the holder",
  owner: "change the owner",
  keep: "remove the annotations that keep an upgrade from deleting it",
  duration: "change the lease duration",
  times: "change the time of renewal",
};

/** `rollBack` is the way back from a finished migration. */
export function refusalWords(refusal: Refusal, again: Again, ...rollBack: Advice[]): Finding {
  const name = "lock" in refusal ? nameOf(refusal.lock) : "";
  const assume = assumeAdvice(again);
  switch (refusal.why) {
    case "rights":
      return finding(describeLack(refusal.missing));
    case "off-limits":
      return finding(`${name} ${refusal.reason}`);
    case "unreadable-marker":
      return finding(`${name} may be fenced, and we cannot tell for whom: ${refusal.problem}`);
    case "unreadable-record":
      return finding(`we cannot tell who holds ${name}: ${refusal.problem}`, assume);
    case "in-migration":
    case "third-lock": {
      const { why, lock, marker } = refusal;
      const what =
        why === "third-lock" && marker.partner
          ? `for a migration with a third lock, ${nameOf(marker.partner)}`
          : "by a migration; a release could give two leaders";
      return finding(`${name} is ${marker.role} ${what}`, ...migrationAdvice(lock, marker));
    }
    case "renewing": {
      const { leader, canEvict, wantsEvict, deposeMs } = refusal;
      const noPod = wantsEvict ? ", and we found no Pod of that holder to evict" : "";
      const stepDown = canEvict ? [{ purpose: "to make its Pod step down", command: again({ evict: true }) }] : [];
      const evidence = `${name} is not stuck: ${leaderWords(leader)} renewed it just now${noPod}`;
      return finding(evidence, ...forceAdvice(deposeMs, again), ...stepDown);
    }
    case "eviction-blocked":
      return finding(
        `pod ${refusal.pod.name} was not evicted: ${refusal.reason}`,
        ...forceAdvice(refusal.deposeMs, again),
      );
    case "static-pod": {
      const { pod, deposeMs } = refusal;
      const cause = `pod ${pod.name}, which holds ${name}, is a static Pod: its kubelet runs it from a file, so it cannot be evicted`;
      const byHand = { purpose: `to stop it, move its manifest out of the kubelet's folder on ${pod.node}` };
      return finding(cause, ...(Number.isFinite(deposeMs) ? forceAdvice(deposeMs, again) : [byHand]));
    }
    case "carries-connection":
      return finding(
        `${name} is how ${refusal.program} places the API server's address: with no leader, we could lose our own connection and never open the lock again`,
        {
          purpose: `to move the address, stop ${refusal.program} on the holder's node: it gives up the lock as it exits`,
        },
      );
    case "no-choice":
      return finding(`${name} is a for-life lock, which is freed by deleting it, so --to cannot choose who takes it`, {
        purpose: "to let any standby take it",
        command: again({ to: undefined }),
      });
    case "ambiguous-pod": {
      const names = refusal.candidates.map((it) => (it.kind === "pod" ? `pod ${keyOf(it)}` : `node ${it.name}`));
      const more = names.length > MAX_CANDIDATES_NAMED ? ["others"] : [];
      const listed = [...names.slice(0, MAX_CANDIDATES_NAMED), ...more].join(" or ");
      const doubt = names.length > 1 ? "could be" : "is only probably";
      return finding(`we will not evict on a guess: ${refusal.identity}, the holder of ${name}, ${doubt} ${listed}`, {
        purpose: "to depose it without an eviction",
        command: again({ evict: false, force: true }),
      });
    }
    case "no-time":
      return noTime(refusal, again);
    case "admission-denies":
      return finding(
        `the cluster's admission would not let us ${refusal.act} ${nameOf(refusal.ref)}: ${refusal.reason}`,
      );
    case "admission-alters":
      return finding(
        `the cluster's admission would ${ALTERATIONS[refusal.altered]} when we ${refusal.act} ${nameOf(refusal.ref)}: ` +
          "exempt the lock from the webhook or policy that does so",
      );
    case "finalizer":
      return finding(
        `${name} is freed by deleting it, and the finalizer ${refusal.finalizers.join(" and ")} would keep it in place`,
        finalizerAdvice(refusal.lock),
      );
    case "no-owner":
      return finding(
        `${name} has no owner, as after a restore, so we cannot tell whether its leader still runs`,
        assume,
      );
    case "owner-unseen":
      return finding(`we may not look up ${leaderWords(refusal.leader)}, the owner of ${name}`, assume);
    case "owner-unreachable": {
      const { pod } = refusal;
      const why = pod.isFailedByGC
        ? "it is marked Failed, but not by its kubelet"
        : `its node ${pod.node} is not Ready`;
      return finding(`pod ${pod.name}, the owner of ${name}, may still run: ${why}`, assume);
    }
    case "owner-runs": {
      const { name: pod, terminating } = refusal.pod;
      const state = terminating ? "is still terminating" : "is running";
      return finding(`${name} is not stuck: pod ${pod} ${state}, and a for-life leader works until it ends`, {
        purpose: terminating ? "to wait for its end and hand over" : "to evict it and hand over",
        command: again({ evict: true }),
      });
    }
    case "namespace-terminating":
      return finding(`the target's namespace ${refusal.namespace} is terminating`);
    case "namespace-missing":
      return finding(`the target's namespace ${refusal.namespace} does not exist, and we never create one`, {
        purpose: "to create it",
        command: ["create", "namespace", refusal.namespace],
      });
    case "target-holds-data":
      return finding(`${name} holds data, so it cannot be a for-life lock: opening one deletes it`);
    case "target-outside-pods":
      return finding(
        `${name} would be a for-life lock outside its Pods' namespace, and owner references cannot cross one`,
      );
    case "two-leaders":
      return finding(`there are two leaders: ${leadsUnder(refusal.source)}, and ${leadsUnder(refusal.target)}`, {
        purpose: "to stop the first and keep the second",
        command: again({ reserveOnly: false, now: true, ...(!refusal.source.lock.timed && { evict: true }) }),
      });
    case "no-workload": {
      const holder = holderOf(refusal.lock);
      const why = holder ? `its holder ${holder} is no Pod of a workload that we can see` : "it has no holder";
      return finding(
        `we cannot tell when to hand over ${name}: ${why}. Name the workload with --workload, or wrap the upgrade after --`,
        { purpose: "to reserve the target before the upgrade", command: again({ reserveOnly: true, unseal: false }) },
        { purpose: "to hand over once the new version runs", command: again({ now: true }) },
      );
    }
    case "seal-users-unknown":
      return finding(`we cannot tell whether anything would still use ${name}: name its workload with --workload`, {
        ...assume,
        purpose: "only if you are certain that nothing does",
      });
    case "unguarded-reservation":
    case "unguarded-seal": {
      const isSeal = refusal.why === "unguarded-seal";
      const policy =
        refusal.policyInForce === false ? "is not in force, and we cannot install it" : "did not answer our test";
      const harm = `once we had exited, ${either(electorsThatBreakIn(undefined, [], []))} would take ${name}, and there would be two leaders`;
      const blind = isSeal ? ". We could stay until its old Pods have gone, if you name them with --workload" : "";
      return finding(`the admission policy ${policy}: ${harm}${blind}`, POLICY_ADVICE, {
        purpose: "only if you are certain that your elector is none of those",
        command: again({ allowUnguarded: true }),
      });
    }
    case "seal-in-use":
      return finding(
        `pod ${refusal.pod.name} would lead under ${name} if it were unsealed: remove the Pods that use it first`,
      );
    case "too-late-to-abort":
      return finding(`it is too late to abort: ${name} has been opened`, ...rollBack);
  }
}

function noTime({ lock, leaders, neededMs, guess }: Extract<Refusal, { why: "no-time" }>, again: Again): Finding {
  const why = Number.isFinite(neededMs)
    ? `must go without a renewal for another ${formatSpan(neededMs)}, which is longer than --timeout`
    : "stores no duration, so its holder need never renew it, and waiting proves nothing";
  const hint = guess?.pod.kind === "fits" ? `; ${describeHolder(guess)} has probably gone` : "";
  const timeoutMs = (Math.ceil(neededMs / MINUTE_MS) + 1) * MINUTE_MS;
  const wait = timeoutMs <= MAX_DURATION_MS && again({ timeoutMs, isDefaultTimeout: false });
  return finding(
    `we cannot prove that ${leadersWords(leaders)} stopped: ${nameOf(lock)} ${why}${hint}`,
    ...(wait ? [{ purpose: "to wait that long", command: wait }] : []),
    ...(leaders.some(({ wrote }) => wrote) ? [] : [assumeAdvice(again)]),
  );
}

function assumeAdvice(again: Again): Advice {
  return { purpose: "only if you are certain that it has stopped", command: again({ assumeStopped: true }) };
}

function forceAdvice(deposeMs: number, again: Again): Advice[] {
  if (!Number.isFinite(deposeMs)) return [];
  return [
    {
      purpose: `to depose it safely (about ${formatSpan(deposeMs)})`,
      command: again({ force: true, evict: false, assumeStopped: false }),
    },
  ];
}

function leadsUnder(history: LockHistory): string {
  const leader = currentLeader(history);
  return `${leader ? leaderWords(leader) : "someone"} under ${nameOf(history.lock)}`;
}
