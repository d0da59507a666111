/** What a script can say of the cluster. Traits follow a statement after commas, and are read where they take effect. */

import { Elector } from "./elector.ts";
import * as locks from "./locks.ts";
import { identityOf, parsePlace, realName, revisionOf, withRealNames } from "./names.ts";
import { editWorkload, putNode, putWorkload, ScriptedPod } from "./pods.ts";
import type { Run } from "./run.ts";
import { parseSpanMs, type Traits } from "./traits.ts";
import type { Ban, World } from "./world.ts";

/** It gets the words that stand for the capitals of its phrase. */
type Meaning = (world: World, words: string[], traits: Traits) => void;

const PLACEHOLDERS = {
  LOCK: "((?:lease|configmap|endpoints|for-life)(?:\\+lease)?/\\S+)",
  WRITE: "(\\w+ \\S+)",
  TEXT: "(.+)",
  NAME: "([^\\s/]+)",
  WORD: "(\\S+)",
};

const LOCKS: Record<string, Meaning> = {
  "LOCK is held by NAME": (world, [text, name], traits) => {
    const lock = locks.parseScriptedLock(text);
    const pod = world.pods.get(name);
    const host = pod?.hostname ?? realName(name);
    const holder = traits.has("under its plain name") ? host : identityOf(host);
    const owner = { name: pod?.place.name ?? host, uid: pod?.uid ?? "uid-gone" };
    if (lock.forLife) locks.writeOwner(world, lock.refs[0], owner);
    else writeRecords(world, lock, holder, traits);
    locks.furnish(world, lock, traits);
  },
  "LOCK is emptied": (world, [text], traits) => writeRecords(world, locks.parseScriptedLock(text), "", traits),
  "LOCK exists": (world, [text], traits) => {
    edit(world, text, {});
    locks.furnish(world, locks.parseScriptedLock(text), traits);
  },
  "LOCK is deleted": (world, [text]) => {
    for (const ref of locks.parseScriptedLock(text).refs) world.store.remove(ref.kind, ref);
  },
  "LOCK is unreadable": (world, [text]) => edit(world, text, { annotations: { [locks.ELECTION]: "garbage" } }),
  "LOCK is Patroni's": (world, [text]) =>
    edit(world, text, { annotations: { leader: "db-0", ttl: "30", renewTime: world.stamp() } }),
  "LOCK has the marker TEXT": (world, [text, json]) =>
    edit(world, text, { annotations: { [locks.MARKER]: withRealNames(json) } }),
  "LOCK is fenced with TEXT": (world, [text, json]) => {
    const { id, role, durationSeconds } = JSON.parse(json);
    const { refs, forLife } = locks.parseScriptedLock(text);
    const durationS = role === "releasing" ? durationSeconds + 2 : 2 ** 31 - 1;
    const claim = { holder: `kubectl-leader/${id}`, durationS, manager: "kubectl-leader" };
    for (const ref of forLife ? [] : refs) locks.writeRecord(world, ref, claim);
    const labels = role === "releasing" ? {} : { [locks.GUARDED]: "true" };
    edit(world, text, { labels, annotations: { [locks.MARKER]: withRealNames(json) }, ownerReferences: [] });
  },
};

const ELECTORS: Record<string, Meaning> = {
  "timings WORD": (world, [text]) => {
    const [leaseS, deadlineS, retryS] = text.split("/").map(Number);
    world.timings = { leaseS, deadlineS, retryS };
  },
  "NAME leads under LOCK": (world, [name, text], traits) => {
    startElector(world, name, text, traits).lead();
    locks.furnish(world, locks.parseScriptedLock(text), traits);
  },
  "NAME stands by for LOCK": (world, [name, text], traits) => startElector(world, name, text, traits).standBy(),
  "NAME stops renewing": (world, [name]) => {
    for (const elector of world.electors) if (elector.name === name) elector.stopRenewing();
  },
  "NAME stops competing": (world, [name]) => {
    for (const elector of world.electors) if (elector.name === name) elector.exit();
  },
};

const PODS: Record<string, Meaning> = {
  "pod NAME": (world, [name], traits) => void new ScriptedPod(world, name, traits),
  "NAME becomes Ready": onPod((pod) => pod.becomeReady()),
  "NAME shuts down": onPod((pod) => pod.shutDown()),
  "NAME is terminating": onPod((pod) => pod.delete()),
  "NAME fails": onPod((pod) => pod.end()),
  "NAME completes": onPod((pod) => pod.end("Succeeded")),
  "NAME is evicted by its kubelet": onPod((pod) => pod.end("Failed", "Evicted")),
  "NAME goes": onPod((pod) => pod.go()),
  "NAME is deleted by force": onPod((pod) => pod.deleteByForce()),
  "NAME is failed by PodGC": onPod((pod) => pod.failByPodGc()),
  "NAME reports ContainerStatusUnknown": onPod((pod) => pod.loseContainer()),
  "NAME exits container WORD": onPod((pod, container) => pod.exit(container)),
  "NAME restarts container WORD": onPod((pod, container, traits) => pod.restart(container, !traits.has("unready"))),
  "NAME has the Killing Event TEXT": onPod((pod, message) => pod.noteKilling(JSON.parse(message))),
  "NAME is hidden by a proxy": onPod((pod) => Object.assign(pod, { isHidden: true })),
};

const CLUSTER: Record<string, Meaning> = {
  "node NAME is (Ready|NotReady)": (world, [name, state]) => putNode(world, name, state === "Ready"),
  "node NAME is deleted": (world, [name]) => world.store.remove("node", { namespace: "", name }),
  "(deployment|statefulset)/NAME exists": (world, [kind, name], traits) =>
    putWorkload(world, kind, parsePlace(name), traits.has("owned by Helm")),
  "namespace NAME is (missing|terminating)": (world, [name, state]) => void world.namespaces.set(name, state as never),
  "(deployment|statefulset)/NAME is changed": (world, [kind, name]) => putWorkload(world, kind, parsePlace(name)),
  "(deployment|statefulset)/NAME is rolled out": (world, [kind, name]) =>
    putWorkload(world, kind, parsePlace(name), false, true),
  "deployment/NAME is (scaled|paused)": (world, [name, how]) =>
    editWorkload(world, "deployment", parsePlace(name), how === "paused" ? { paused: true } : { replicas: 1 }),
  "the gate's binding is deleted": (world) => Object.assign(world, { isUnbound: true }),
  "the gate overlooks NAME": (world, [name]) => void world.overlooked.add(name),
  "admission denies WRITE": (world, [write]) => void world.denied.push(write),
  "the Events expire": (world) => void world.events.splice(0),
  "the policy is in force": (world) => Object.assign(world, { hasPolicy: true }),
  "we may install the policy": (world) => Object.assign(world, { mayInstallPolicy: true }),
  "a disruption budget (blocks|allows) evictions": (world, [verb]) =>
    Object.assign(world, { hasBudget: verb === "blocks" }),
  "the API server is (down|up)": (world, [state]) => Object.assign(world, { isDown: state === "down" }),
  "(we|the service account) may not WORD WORD( cluster-wide)?": (world, [who, verbs, resource, scope]) => {
    for (const verb of verbs.split("/")) world.bans.push({ who, verb, resource, onlyClusterWide: !!scope } as Ban);
  },
};

const RUNS: Record<string, Meaning> = {
  "the user will answer (yes|no)": (world, [word], traits) => {
    world.answer = { isYes: word === "yes", afterMs: traits.spanMs("after *") ?? 0 };
  },
  "the upgrade (succeeds|fails)": (world, [verb]) => {
    for (const run of world.runs) run.endUpgrade?.(verb === "fails" ? "exited with 1" : undefined);
  },
  "(run\\d) is killed": onRun((run) => run.end()),
  "(run\\d) gets Ctrl-C": onRun((run) => run.deliver(0, () => run.interrupt.abort("SIGINT"))),
  "the reply to WRITE will be lost": (world, [write]) =>
    void world.hooks.push({ moment: "lost", write, text: `losing the reply to ${write}` }),
  "WRITE will arrive WORD late": (world, [write, span]) =>
    void world.hooks.push({ moment: "late", write, text: `delaying ${write}`, delayMs: parseSpanMs(span) }),
  "WRITE will meet a conflict": (world, [write]) => {
    const act = () => edit(world, write.split(" ")[1], { annotations: { touched: "yes" } });
    world.hooks.push({ moment: "before", write, text: `a conflict for ${write}`, act });
  },
};

const STATEMENTS = Object.entries({ ...LOCKS, ...ELECTORS, ...PODS, ...CLUSTER, ...RUNS }).map(([phrase, meaning]) => ({
  pattern: new RegExp(`^${phrase.replace(/\b[A-Z]{4,5}\b/g, (word) => PLACEHOLDERS[word] ?? word)}$`),
  meaning,
}));

export function perform(world: World, statement: string, traits: Traits): void {
  const found = STATEMENTS.find(({ pattern }) => pattern.test(statement));
  if (!found) throw new Error(`a script cannot say "${statement}"`);
  found.meaning(world, found.pattern.exec(statement).slice(1), traits);
  traits.rejectUnused();
}

function edit(world: World, text: string, change: locks.ForeignEdit): void {
  for (const ref of locks.parseScriptedLock(text).refs) locks.editLock(world, ref, change, "someone");
}

function writeRecords(world: World, lock: locks.ScriptedLock, holder: string, traits: Traits): void {
  const durationMs = traits.spanMs("for *") ?? (holder ? world.timings.leaseS * 1000 : 1000);
  const claim = {
    holder,
    durationS: traits.has("with no duration") ? undefined : durationMs / 1000,
    manager: locks.managerOf(traits),
    agoMs: traits.spanMs("written * ago") ?? (world.hasBegun ? 0 : 1000),
    slowMs: traits.spanMs("its clock * slow") ?? -(traits.spanMs("its clock * fast") ?? 0),
  };
  for (const ref of lock.refs) locks.writeRecord(world, ref, claim);
}

/** A nickname gets its Pod at its first mention. Any other name without a Pod is a machine outside the cluster. */
function startElector(world: World, name: string, text: string, traits: Traits): Elector {
  const needsPod = revisionOf(parsePlace(name).name) && !world.pods.has(name) && !traits.has("outside the cluster");
  if (needsPod) new ScriptedPod(world, name, traits);
  return new Elector(world, name, locks.parseScriptedLock(text), traits);
}

function onPod(act: (pod: ScriptedPod, word: string, traits: Traits) => void): Meaning {
  return (world, [name, word], traits) => {
    if (!world.pods.has(name)) throw new Error(`the script has no pod ${name}`);
    act(world.pods.get(name), word, traits);
  };
}

function onRun(act: (run: Run) => void): Meaning {
  return (world, [id]) => {
    const run = world.runs.find((candidate) => candidate.id === id);
    if (run && !run.isOver) act(run);
  };
}
