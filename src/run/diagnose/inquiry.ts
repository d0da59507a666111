/** Looks for the lock that a workload wants, and for what keeps it from that. */

import { exists, readLock } from "../../lock/lock.ts";
import type { ObjectRef } from "../../lock/object.ts";
import { isRunning, type Pod, type WorkloadDetails } from "../../lock/pod.ts";
import { holderWorkload } from "../../plan/diagnose/scene.ts";
import { bestOf, type Wanted, wantedInArguments, wantedInLog, wantedInRoles } from "../../plan/diagnose/wanted.ts";
import type { Candidate, Inquiry } from "../../plan/diagnose/workload.ts";
import { isLed } from "../../plan/report.ts";
import { type Right, rightsToLead } from "../../plan/rights.ts";
import { type Cluster, FORBIDDEN, isTrouble } from "../cluster.ts";
import { lookUp } from "../find.ts";
import { listLocks, reportOn } from "../list.ts";
import { fetchWorkload } from "../workloads.ts";
import type { Unseen } from "./scene.ts";

const MAX_CANDIDATES = 5;

export async function inquire(
  cluster: Cluster,
  workload: WorkloadDetails,
  pods: Pod[],
  unseen: Unseen,
): Promise<Inquiry> {
  const account = { namespace: workload.namespace, name: workload.serviceAccount };
  const [logged, granted] = await Promise.all([
    readLogs(cluster, pods.find(isRunning), unseen),
    unseen.unless("roles", cluster.grantedTo(account)),
  ]);
  const wanted = bestOf(logged, wantedInArguments(workload), wantedInRoles(granted ?? [])).slice(0, MAX_CANDIDATES);
  const named = (await Promise.all(wanted.map((each) => candidateFor(cluster, each, unseen)))).flat();
  const candidates = wanted.length > 0 ? named : await neighbours(cluster, workload, unseen);

  const answers = await Promise.all(
    rightsNeeded(workload, named).map(async (right) => ({ right, has: await cluster.can(right, account) })),
  );
  if (answers.some(({ has }) => has === undefined)) unseen.add("the rights of its service account");
  return { workload, candidates, missing: answers.filter(({ has }) => has === false).map(({ right }) => right) };
}

async function readLogs(cluster: Cluster, pod: Pod | undefined, unseen: Unseen): Promise<Wanted[]> {
  if (!pod) return [];
  const read = (container: string, previous: boolean) =>
    cluster.logOf(pod, container, previous).then(wantedInLog, (error) => {
      if (!isTrouble(error)) throw error;
      if (!previous) unseen.add("its logs");
    });
  // A container that has just restarted may not have come as far as its election.
  const lookups = pod.containers.map(
    async ({ name, restarts }) => (await read(name, false)) ?? (restarts > 0 ? read(name, true) : undefined),
  );
  return (await Promise.all(lookups)).flatMap((wanted) => wanted ?? []);
}

async function candidateFor(cluster: Cluster, wanted: Wanted, unseen: Unseen): Promise<Candidate[]> {
  const { namespace, name, kind, from } = wanted;
  const lookup = await unseen.unless(`the locks in ${namespace}`, lookUp(cluster, { kind, namespace, name }));
  if (!lookup || (!lookup.locks[0] && lookup.objects.length > 0)) return [];
  const ref: ObjectRef = { kind: kind ?? "lease", namespace, name };
  const locks = lookup.locks.length > 0 ? lookup.locks : [readLock({ ...ref, style: ref.kind }, [])];
  const inventory = await reportOn(cluster, locks, cluster.serverNowMs());
  unseen.note(inventory);
  return inventory.reports.map((report) => ({ report, from }));
}

/** With no name to go by: the locks that other workloads of its namespace hold, above all those with its image. */
async function neighbours(cluster: Cluster, workload: WorkloadDetails, unseen: Unseen): Promise<Candidate[]> {
  const inventory = await listLocks(cluster, { namespace: workload.namespace });
  unseen.note(inventory);
  const repository = (image: string) => image.replace(/(:[^/]*)?(@.*)?$/, "");
  const images = workload.images.map(repository);
  const lookups = inventory.reports.filter(isLed).map(async (report): Promise<Candidate> => {
    const other = holderWorkload(report);
    const details = other && (await fetchWorkload(cluster, other));
    const isAlike = details !== FORBIDDEN && details?.images.some((image) => images.includes(repository(image)));
    return { report, from: isAlike ? "image" : "namespace" };
  });
  const found = await Promise.all(lookups);
  const alike = found.filter(({ from }) => from === "image");
  return (alike.length > 0 ? alike : found).slice(0, MAX_CANDIDATES);
}

function rightsNeeded({ namespace }: WorkloadDetails, named: Candidate[]): Right[] {
  if (named.length === 0) return ["get", "create", "update"].map((verb) => ({ verb, kind: "lease", namespace }));
  return named.flatMap(({ report: { lock } }) => [
    ...rightsToLead(lock),
    ...(exists(lock) ? [] : [{ verb: "create", kind: lock.kind, namespace: lock.namespace }]),
  ]);
}
