/**
 * The Pods that a holder can be, where its identity is not simply a Pod's name. A wrong Pod is worse than none, so
 * each rule gives all that fit, and only a single one is ever shown. No proof and no eviction reads this.
 */

import type { Holder } from "../../lock/holder.ts";
import { hostnamesOf, hostOf, isGeneratedName, isPerProcess } from "../../lock/identity.ts";
import { type Lock, mainPart } from "../../lock/lock.ts";
import { type Container, isMeantToRun, type Pod } from "../../lock/pod.ts";
import { SECOND_MS } from "../../lock/time.ts";
import { type App, PodIndex } from "./pod-index.ts";
import { bestFits, isWrittenBy, namedApps, phrasesOf } from "./users.ts";

/** The names of the Nodes that could have this hostname. */
export type Nodes = (host: string) => string[];

export interface Suspects {
  pods: Pod[];
  /** Why, as a clause about the Pod. */
  clue: string;
  /** Even a single one counts only if its log says that it took the lock. */
  needsLog?: boolean;
  /** When the holder's process started, by its Node's clock. */
  startedMs?: number;
}

const ADDRESS = /(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?![\w.])|(?<=\[)[0-9a-f:]{3,39}(?=\])/;
const POD_DOMAIN = /(?<![\w-])\d{1,3}(?:-\d{1,3}){3}(?=\.[a-z0-9-]+\.pod\b)/;
/** CSI's provisioner, from 3.1 to 6.1: its start in milliseconds, a random number and the driver's name. */
const PROVISIONER = /^(\d{13})-\d{1,4}-/;
const RANDOM = /^[0-9a-f-]{8,36}$/i;
/** A provisioner takes its identity once its driver answers, which can be this long after its own start. */
const DRIVER_START_MS = 60 * SECOND_MS;
const AT_ONCE_MS = 2 * SECOND_MS;

/** The first rule that applies decides. */
export function suspectsOf(lock: Lock, holder: Holder, index: PodIndex, nodes: Nodes): Suspects | undefined {
  const { identity } = holder;
  // A later Pod can get the same name, address or Node.
  const { renewedAtMs = Number.POSITIVE_INFINITY } = mainPart(lock);
  const isContemporary = (pod: Pod) => pod.createdMs <= renewedAtMs;
  const suspects =
    byStartTime(lock, identity, index) ??
    byPodName(lock, holder, index) ??
    byNode(lock, identity, index, nodes) ??
    byAddress(lock, identity, index) ??
    byLog(lock, identity, index);
  return suspects && { ...suspects, pods: suspects.pods.filter(isContemporary) };
}

/** Whether nothing rules `pod` out as a holder that we could not trace. This only ever keeps a run from claiming success. */
export function couldBeHolder(lock: Lock, identity: string, pod: Pod): boolean {
  const host = hostOf(identity) ?? "";
  const isSystem = pod.namespace.startsWith("kube-");
  const isBeside = pod.namespace === lock.namespace;
  // Every Node runs something in kube-system, where a managed control plane also keeps its locks.
  const isNear = namedApps(lock, new PodIndex([pod])).length > 0 || (isBeside && !isSystem);
  if (pod.hostname === host || hostnamesOf(pod.node ?? "").includes(host)) return true;
  // `<hostname>_<uuid>` names its host, and a Node's hostname need not be its name.
  if (identity.includes("_") && isPerProcess(identity)) return pod.hostname === undefined && isNear;
  return isNear || (RANDOM.test(identity) && (isBeside || !isSystem));
}

export function addressIn(identity: string): string | undefined {
  return ADDRESS.exec(identity)?.[0] ?? POD_DOMAIN.exec(identity)?.[0].replaceAll("-", ".");
}

/** The Node that the identity names, whole or before a suffix of the program's own. */
export function nodeIn(identity: string, nodesNamed: Nodes): string | undefined {
  const host = hostOf(identity) ?? identity;
  if (isGeneratedName(host) && nodesNamed(host).length === 0) return undefined;
  const [node, ...others] =
    phrasesOf(identity.toLowerCase())
      .map((phrase) => nodesNamed(phrase))
      .find((named) => named.length > 0) ?? [];
  return others.length === 0 ? node : undefined;
}

/** The containers of `pod` that can have started as this holder, and whether one did so at that very moment. */
export function startedAs(pod: Pod, startedMs: number): { containers: Container[]; isAtOnce: boolean } {
  const delaysOf = (container: Container) =>
    [container.startedMs, container.lastExit?.startedMs].map((ms) => startedMs - (ms ?? Number.NaN));
  const within = (ms: number) => (container: Container) => delaysOf(container).some((it) => it >= 0 && it < ms);
  const containers = pod.containers.filter(({ programs }) => isProvisioner(programs)).filter(within(DRIVER_START_MS));
  return { containers, isAtOnce: containers.some(within(AT_ONCE_MS)) };
}

/** Status lags, so a Pod that was on its Node by then may have started a provisioner that it does not show yet. */
export function mayHaveStartedUnseen(pod: Pod, startedMs: number): boolean {
  const isAwaited = ({ state, programs }: Container) => state === "waiting" && isProvisioner(programs);
  const wasPlaced = pod.node !== undefined && pod.createdMs <= startedMs;
  return wasPlaced && isMeantToRun(pod) && (pod.containers.length === 0 || pod.containers.some(isAwaited));
}

function byStartTime(lock: Lock, identity: string, index: PodIndex): Suspects | undefined {
  const [, started] = PROVISIONER.exec(identity) ?? [];
  if (!started) return undefined;
  // An outline may not show its containers' names.
  const mayBeIt = ({ names, pods }: App) => isProvisioner(names) || pods.some(({ programs }) => !programs?.length);
  const apps = index.apps.filter(mayBeIt);
  const local = apps.filter(({ namespace }) => namespace === lock.namespace);
  const near = local.length > 0 ? local : apps.filter(({ names }) => isProvisioner(names));
  const pods = bestFits(lock, near).flatMap((app) => app.pods);
  return { pods, startedMs: Number(started), clue: "its provisioner started at the time in the identity" };
}

function isProvisioner(names: string[] = []): boolean {
  return names.some((name) => name.includes("provisioner"));
}

/** Between dashes, a name that can recur may be only part of another: `agent-0` in `build-agent-0`. */
function byPodName({ namespace }: Lock, { identity, pod: found }: Holder, index: PodIndex): Suspects | undefined {
  const standsAlone = (name: string) => {
    const [before = "", after = ""] = identity.split(name);
    return /(?:^|[^-]|(?:leader|holder|election|lock)-)$/.test(before) && /^(?:$|[^-]|-(?:leader|lock))/.test(after);
  };
  const isAmbiguous = found.kind === "unseen" && found.why === "ambiguous";
  for (const name of isAmbiguous ? [] : phrasesOf(identity)) {
    const pods = index
      .named(name)
      .filter((pod) => pod.hasGeneratedName || (pod.namespace === namespace && /-/.test(name) && standsAlone(name)));
    if (pods.length > 0) return { pods, clue: "its name is part of the identity" };
  }
  return undefined;
}

function byAddress(lock: Lock, identity: string, index: PodIndex): Suspects | undefined {
  const address = addressIn(identity);
  const pods = address ? index.at(address).filter(isMeantToRun) : [];
  const [first] = pods;
  if (!first) return undefined;
  const node = first.hostname === undefined ? first.node : undefined;
  return node ? onNode(lock, node, false, index) : { pods, clue: "it has the address in the identity" };
}

function byNode(lock: Lock, identity: string, index: PodIndex, nodes: Nodes): Suspects | undefined {
  const node = nodeIn(identity, nodes);
  return node ? onNode(lock, node, identity === node, index) : undefined;
}

/**
 * Only a hostNetwork process has its Node's hostname, but any Pod can be told its Node's name. Apps on other Nodes
 * take part in the choice too: if the best fit has left this Node, its neighbour must not pass for the holder.
 */
function onNode(lock: Lock, node: string, mayBeTold: boolean, index: PodIndex): Suspects {
  const isThere = (pod: Pod) => pod.node === node && (mayBeTold || pod.hostname === undefined);
  const isLocal = ({ namespace }: App) => namespace === lock.namespace;
  const present = index.appsOn(node).filter(({ pods }) => pods.some(isThere));
  // Every Node runs something in kube-system, and the holder may be a plain process on the machine.
  const neighbours = lock.namespace.startsWith("kube-")
    ? []
    : present.filter((app) => isLocal(app) && (app.kind === "daemonset" || app.pods[0]?.hostname === undefined));
  const couldBe = (app: App) => mayBeTold || app.pods.some(({ hostname }) => hostname === undefined);
  const named = namedApps(lock, index).filter(
    (app) => couldBe(app) && (isLocal(app) || (neighbours.length === 0 && present.includes(app))),
  );
  const likely = named.length > 0 ? named : neighbours;
  const clue = `it runs on node ${node}, which the identity names`;
  if (likely.length > 0) return { pods: bestFits(lock, likely).flatMap((app) => app.pods.filter(isThere)), clue };
  const onHost = present.flatMap(({ pods }) => pods.filter((pod) => isThere(pod) && pod.hostname === undefined));
  return { pods: onHost, clue, needsLog: true };
}

function byLog(lock: Lock, identity: string, index: PodIndex): Suspects | undefined {
  if (!RANDOM.test(identity)) return undefined;
  const apps = namedApps(lock, index).filter(({ names }) => isWrittenBy(lock, names));
  return { pods: apps.flatMap(({ pods }) => pods), needsLog: true, clue: "its log says that it took the lock" };
}
