/** Looks for the locks that a workload wants, and for what keeps it from them. */

import { lookUp } from "../holders/find.ts";
import { type Inventory, reportOn } from "../holders/list.ts";
import { holderWorkload, isUser } from "../holders/rules/attribution.ts";
import { type Cluster, FORBIDDEN, fetchWorkload, WORKLOAD_KINDS, workloadIfSeen } from "../kube/cluster.ts";
import { uniqueBy } from "../lock/groups.ts";
import { podOf } from "../lock/holder.ts";
import { exists, readLock } from "../lock/lock.ts";
import { keyOf, type ObjectRef, sameName } from "../lock/object.ts";
import { type Workload, type WorkloadDetails, workloadKey } from "../lock/pod.ts";
import { isLed, type LockReport } from "../lock/report.ts";
import { type Right, rightsToLead } from "../lock/rights.ts";
import { present } from "../output/words/grammar.ts";
import { RefusalError } from "../output/words/outcome.ts";
import { hear, podsToAsk } from "./hearing.ts";
import { isLeftover } from "./rules/leftover.ts";
import { heldBy, type Observations, podsOf, usersOf } from "./rules/observations.ts";
import {
  bestOf,
  type Candidate,
  electionSwitch,
  type Inquiry,
  repositoriesOf,
  type Wanted,
  wantedInArguments,
  wantedInRoles,
} from "./rules/wanted.ts";
import type { Unseen } from "./unseen.ts";

/** Of those that we have to look up, or ask about rights for. */
const MAX_CANDIDATES = 5;

/** A cluster, and the note of what it hides. */
export interface ClusterView {
  cluster: Cluster;
  unseen: Unseen;
}

export async function inquire(
  sight: ClusterView,
  workload: Workload,
  scene: Observations,
  inventory: Inventory,
  { isSubject, isInDoubt }: { isSubject: boolean; isInDoubt: boolean },
): Promise<Inquiry> {
  const { cluster, unseen } = sight;
  const own = scene.reports.filter((report) => isUser(workload, usersOf(report, scene)));
  const ranked = podsToAsk(podsOf(workload, scene), own, scene.serverNowMs);
  const [pod] = ranked;
  const [found, { answers, hearing }] = await Promise.all([
    fetchWorkload(cluster, workload),
    hear(ranked, isInDoubt, inventory.finder, cluster),
  ]);
  if (answers.includes("unavailable")) unseen.add("its logs").unavailable.add("its logs");
  const logs = answers.filter((log) => typeof log === "object");
  const details = found === FORBIDDEN ? undefined : found;
  const serviceAccount = details?.serviceAccount ?? pod?.serviceAccount ?? "default";
  const account = { namespace: workload.namespace, name: serviceAccount };
  // Its roles and its neighbours are slow to read, and only hints.
  const isThorough = heldBy(workload, scene).length === 0 && (isSubject || electionSwitch(details) === true);
  const isOff = electionSwitch(details) === false;

  const logged = logs.flatMap(({ mentions }) =>
    mentions.map((mention): Wanted => ({ ...mention, from: "log", mention })),
  );
  const isBlank = own.length === 0 && logged.length === 0 && !isOff;
  const argued = isBlank && details ? wantedInArguments(details) : [];
  const granted =
    isBlank && isThorough && argued.length === 0 ? await unseen.unless("roles", cluster.grantedTo(account)) : [];
  const named = await candidatesFor(sight, bestOf(logged, argued, wantedInRoles(granted ?? [])), inventory);
  const lapsed = own.filter((it) => it.state === "Expired" && holderWorkload(it) && !isOff && !isLeftover(it, scene));
  const alike =
    isBlank && isThorough && details && named.length === 0 ? await neighbours(cluster, details, inventory) : [];
  const candidates = uniqueBy(
    [...named, ...lapsed.map((report): Candidate => ({ report, from: "past" })), ...alike],
    ({ report }) => workloadKey(report.lock),
  );

  // A static Pod, or one with a kubeconfig, does not act as its service account.
  const usesAccount = pod && !pod.isStatic && !details?.words.some((word) => /kubeconfig/i.test(word));
  const mayLeadUnseen = inventory.reports.some((report) => isLed(report) && !podOf(report.holder));
  const guessed = isBlank && isThorough && candidates.length === 0 && !mayLeadUnseen ? usualRights(workload) : [];
  const missing = usesAccount ? await findMissing(sight, account, candidates, guessed) : [];
  const hasQuietLog = logged.length === 0 && logs.some(({ isEmpty }) => !isEmpty);
  const waitsForLife = logs.some((log) => log.waitsForLife);
  const isSpecHidden = found === FORBIDDEN && WORKLOAD_KINDS.some((kind) => kind === workload.kind);
  const forbidden = present([answers.includes("forbidden") && "its logs", isSpecHidden && "the workload itself"]);
  unseen.note({ unseen: forbidden });
  return { workload, details, serviceAccount, candidates, missing, hasQuietLog, waitsForLife, forbidden, ...hearing };
}

async function candidatesFor(sight: ClusterView, wanted: Wanted[], { reports }: Inventory): Promise<Candidate[]> {
  const listed = wanted.map((each) => ({
    each,
    known: reports.filter(
      ({ lock }) => sameName(lock, each) && lock.parts.some(({ ref }) => ref.kind === (each.kind ?? ref.kind)),
    ),
  }));
  const unlisted = listed.filter(({ known }) => known.length === 0).slice(0, MAX_CANDIDATES);
  for (const entry of unlisted) entry.known = await lookUpWanted(sight, entry.each);
  // Of a live lock and a leftover of the same name, the first is meant.
  const pick = (known: LockReport[]) => (known.some(isLed) ? known.filter(isLed) : known);
  return listed.flatMap(({ each: { from, mention }, known }) =>
    pick(known).map((report) => ({ report, from, mention })),
  );
}

async function lookUpWanted(
  { cluster, unseen }: ClusterView,
  { namespace, name, kind }: Wanted,
): Promise<LockReport[]> {
  const asking = lookUp(cluster, { kind, namespace, name }).catch((error) => {
    // It is a heartbeat.
    if (!(error instanceof RefusalError)) throw error;
  });
  const lookup = await unseen.unless(`the locks in ${namespace}`, asking);
  if (!lookup || (!lookup.locks[0] && lookup.objects.length > 0)) return [];
  const ref: ObjectRef = { kind: kind ?? "lease", namespace, name };
  const locks = lookup.locks.length > 0 ? lookup.locks : [readLock({ ...ref, style: ref.kind }, [])];
  const inventory = await reportOn(cluster, locks, cluster.serverNowMs());
  unseen.note(inventory);
  return inventory.reports;
}

/** With no name to go by: the locks of the workloads beside it that run the same program in the same way. */
async function neighbours(cluster: Cluster, workload: WorkloadDetails, { reports }: Inventory): Promise<Candidate[]> {
  // A webhook often has its controller's image, and another subcommand or other flags.
  const shapeOf = (it: WorkloadDetails) =>
    JSON.stringify([repositoriesOf(it), it.words.map((word) => word.split("=")[0])]);
  const led = reports.filter((report) => isLed(report) && report.lock.namespace === workload.namespace);
  const lookups = uniqueBy(led, (report) => keyOf(holderWorkload(report) ?? report.lock)).map(async (report) => {
    const other = holderWorkload(report);
    const details = other && (await workloadIfSeen(cluster, other));
    const isAlike = details && shapeOf(details) === shapeOf(workload);
    return isAlike ? [{ report, from: "image" } as const] : [];
  });
  return (await Promise.all(lookups)).flat().slice(0, MAX_CANDIDATES);
}

function usualRights({ namespace }: Workload): Right[] {
  return ["get", "create", "update"].map((verb) => ({ verb, kind: "lease", namespace }));
}

/** The server's authorizer decides, since a log tells only of the past. Where we may not ask it, the log counts. */
async function findMissing(
  { cluster, unseen }: ClusterView,
  account: { namespace: string; name: string },
  candidates: Candidate[],
  guessed: Right[],
): Promise<Right[]> {
  const user = `system:serviceaccount:${account.namespace}:${account.name}`;
  const wasDenied = ({ mention }: Candidate) => mention?.status === "forbidden" && (mention.user ?? user) === user;
  const isInDoubt = (candidate: Candidate) => {
    const { report, mention, from } = candidate;
    // An elector that is denied says so at every attempt.
    if (mention) return wasDenied(candidate);
    // A Pod with no account of its own may well have other credentials.
    if (from === "past") return account.name !== "default" && report.holder?.nodeReady !== false;
    return !isLed(report) || podOf(report.holder) !== undefined;
  };
  const asked = [
    ...guessed.map((right) => ({ right, isLogged: false })),
    ...candidates
      .filter(isInDoubt)
      .slice(0, MAX_CANDIDATES)
      .flatMap((candidate) => {
        const { lock } = candidate.report;
        const creating = exists(lock) ? [] : [{ verb: "create", kind: lock.kind, namespace: lock.namespace }];
        const isLogged = wasDenied(candidate) && !isLed(candidate.report);
        return [...rightsToLead(lock), ...creating].map((right) => ({ right, isLogged }));
      }),
  ];
  const answers = await Promise.all(asked.map(({ right }) => cluster.can(right, account)));
  if (answers.includes(undefined)) unseen.add("the rights of its service account");
  return asked.filter(({ isLogged }, index) => !(answers[index] ?? !isLogged)).map(({ right }) => right);
}
