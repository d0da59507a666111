/** Adds to a finding what the elector and the server say, and where that shows the cause, its cure. */

import type { Cause } from "../../lock/complaint.ts";
import { durationOf } from "../../lock/lock.ts";
import { nameOf, sameName } from "../../lock/object.ts";
import { workloadKey } from "../../lock/pod.ts";
import { formatSpan, SECOND_MS } from "../../lock/time.ts";
import { renewalAgeMs } from "../../lock/verdict.ts";
import { podCommand } from "../../output/words/commands.ts";
import { either } from "../../output/words/grammar.ts";
import type { Advice } from "../../output/words/outcome.ts";
import { type Observations, reportOf, type Trial } from "./observations.ts";
import type { Problem, ProblemCode } from "./problem.ts";
import type { Quote } from "./wanted.ts";

/** These say that something is wrong, and not why. */
const WHILE_LED: ProblemCode[] = ["flapping", "late-holder", "lost-lock"];
const SYMPTOMS: ProblemCode[] = ["no-leader", "no-lock", "expired-holder-runs", "waiting-for-expiry", ...WHILE_LED];
/** A node's clock may be behind. */
const SKEW_MS = 60 * SECOND_MS;

type Meaning = [why: string, cure: Advice];

const HEALTH = ["get", "--raw", "/readyz?verbose"];
const WEBHOOKS = ["get", "mutatingwebhookconfigurations,validatingwebhookconfigurations"];
const LONGER = "or give the election longer timings";

function meaningOf(cause: Cause, { name = "", pod }: Quote): Meaning {
  const describePod = ["describe", `pod/${pod.name}`, "-n", pod.namespace];
  const meanings: Record<Cause, Meaning> = {
    timings: [
      "its timings cannot work",
      { purpose: "set its lease duration above its renew deadline, and that above 1.2 retry periods" },
    ],
    "no-own-namespace": [
      "it cannot tell its own namespace",
      { purpose: "mount its service account's token, or set its election's namespace" },
    ],
    "old-lock-kind": [
      "its library no longer has the kind of lock that it is told to use",
      { purpose: "set its lock's kind to leases" },
    ],
    gate: ["a gate keeps it out", { purpose: "to see that gate", command: ["leader", "check", "-n", pod.namespace] }],
    webhook: [
      `the webhook ${name} is in the way of its writes`,
      { purpose: "to find it, and repair it or leave locks out of its rules", command: WEBHOOKS },
    ],
    policy: [
      `the admission policy ${name} denies its writes`,
      { purpose: "to see why", command: ["get", `validatingadmissionpolicy/${name}`, "-o", "yaml"] },
    ],
    "no-namespace": [
      `the namespace ${name}, where it keeps its lock, does not exist`,
      { purpose: "to create it", command: ["create", "namespace", name] },
    ],
    "namespace-ending": [
      `the namespace ${name}, where it keeps its lock, is being deleted`,
      { purpose: "to see what holds that up", command: ["describe", `namespace/${name}`] },
    ],
    "no-lock": [
      `its lock ${name} does not exist, and it does not create it`,
      { purpose: `create the lock ${name}: its chart or manifests should have it` },
    ],
    quota: [
      `the quota ${name} has no room for its lock`,
      { purpose: "to find it, and raise it", command: ["get", "resourcequotas", "-A"] },
    ],
    invalid: [
      "the API server rejects its lock as invalid",
      { purpose: "give its lock a name and timings that the server accepts" },
    ],
    rights: [
      "it is denied its lock",
      { purpose: "give the user that it acts as the right to get, create and update that lock" },
    ],
    token: [
      "the API server refuses its credential",
      { purpose: "renew its credential, and see that the program rereads its token", command: describePod },
    ],
    certificate: [
      "it does not trust the API server's certificate",
      { purpose: "renew the certificate, or the authority that it is given, and check its node's clock" },
    ],
    throttled: [
      "the API server throttles it",
      { purpose: "to find its FlowSchema, and give elections one of their own", command: ["get", "flowschemas"] },
    ],
    unreachable: [
      "it cannot reach the API server",
      {
        purpose: "to look for a network policy, unless the server was down",
        command: ["get", "networkpolicies", "-n", pod.namespace],
      },
    ],
    limiter: [
      "its time ran out in its own client's rate limiter, which its other requests share",
      { purpose: `raise its client's QPS and burst, give it more CPU, ${LONGER}` },
    ],
    storage: [
      "the API server's storage is slow or failing",
      { purpose: `to see the server's health; repair etcd or its disk, ${LONGER}`, command: HEALTH },
    ],
    slow: [
      "the API server answers it too slowly, or it is starved of CPU",
      { purpose: `to see the server's health; mend that, ${LONGER}`, command: HEALTH },
    ],
    conflict: [
      "something else writes its lock at the same time",
      {
        purpose:
          "take the lock out of any manifest that is applied again and again, or give the election longer timings",
      },
    ],
  };
  return meanings[cause];
}

function meaningOfTrial({ ms, objection, webhooks }: Trial): Meaning {
  const [first] = webhooks;
  const names = webhooks.map(({ name }) => name);
  const why = objection
    ? `a write to its lock is refused: ${objection}`
    : `a write to its lock takes ${formatSpan(ms)}${first ? `, through the webhook ${either(names)}` : ""}`;
  if (first)
    return [
      why,
      { purpose: "to see it; repair it, or leave locks out of its rules", command: ["describe", first.configuration] },
    ];
  return [
    why,
    objection
      ? { purpose: "leave locks out of what denies it" }
      : { purpose: "to see the server's health", command: HEALTH },
  ];
}

export function withEvidence(problem: Problem, scene: Observations): Problem {
  const { code, subject, workload = subject } = problem;
  const inquiry = scene.inquiries.get(workloadKey(workload));
  if (!inquiry || code === "two-leaders") return problem;
  const { lock } = reportOf(subject, scene.reports) ?? {};
  // An error from before the lock's last renewal was got over.
  const ageMs = lock && !["flapping", "lost-lock"].includes(code) ? renewalAgeMs(lock, scene.serverNowMs) : undefined;
  const sinceMs =
    lock && ageMs !== undefined ? scene.serverNowMs - ageMs - (durationOf(lock) ?? 0) * SECOND_MS - SKEW_MS : 0;
  const rank = ({ cause, isOfElection, hasFailed, isPlain }: Quote) =>
    8 * Number(isOfElection) + 4 * Number(!!cause) + 2 * Number(hasFailed) + Number(!isPlain);
  const [quote] = inquiry.quotes
    .filter(({ timeMs = sinceMs }) => timeMs >= sinceMs)
    .toSorted((a, b) => rank(b) - rank(a) || (b.timeMs ?? 0) - (a.timeMs ?? 0));
  const isSymptom = SYMPTOMS.includes(code);
  const locks = lock ? [lock] : inquiry.candidates.map(({ report }) => report.lock);
  const [trial] = locks.flatMap((it) => scene.trials.get(workloadKey(it)) ?? []);
  const [why, cure] = (trial ? meaningOfTrial(trial) : quote?.cause && meaningOf(quote.cause, quote)) ?? [];
  // It failed once, and has not tried since. Whatever the cause was, only a new process will.
  const hasGivenUp = inquiry.claims.some(({ mention }) => mention.status === "lost" && sameName(mention, subject));
  if (code === "expired-holder-runs" && hasGivenUp && !trial) return { ...problem, quote };
  const isOutage = !WHILE_LED.includes(code);
  if (!isSymptom || !why || !cure) {
    const isFailing = code === "no-lock" && quote?.isOfElection;
    return {
      ...problem,
      quote,
      advice: withoutRestart(problem, quote),
      mayBeNormal: problem.mayBeNormal && !isFailing,
    };
  }

  const isMisread = code === "expired-holder-runs" || code === "waiting-for-expiry";
  return {
    ...problem,
    code: isMisread ? "no-leader" : code,
    message: `${isMisread ? `nobody leads ${nameOf(workload)}` : problem.message}; ${why}`,
    advice: [cure],
    quote,
    mayBeNormal: problem.mayBeNormal && !isOutage,
  };
}

/** One that logs its failures does not hang. */
function withoutRestart({ code, advice }: Problem, quote: Quote | undefined): Advice[] {
  if (code !== "expired-holder-runs" || !quote?.isOfElection) return advice;
  return [{ purpose: "to see why", command: podCommand("logs", quote.pod, "-c", quote.container, "--tail=100") }];
}
