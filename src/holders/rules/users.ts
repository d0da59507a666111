/** Which programs a lock seems to belong to, by the field manager of its last renewal and by its name. All guesses. */

import { uniqueBy } from "../../lock/groups.ts";
import { type Lock, mainPart } from "../../lock/lock.ts";
import { workloadKey } from "../../lock/pod.ts";
import type { App, PodIndex } from "./pod-index.ts";

/** Words that too many programs and locks share to tell anything. */
const COMMON = new Set(
  (
    "agent app com controller csi election external io k8s kube kubernetes leader lease lock main manager net " +
    "node operator org resource server service system"
  ).split(" "),
);
const MAX_WORDS = 24;

/** Every run of whole words in `text`, the longest first: `a-b` gives `a-b`, `a` and `b`. */
export function phrasesOf(text: string): string[] {
  const words = [...text.matchAll(/[a-z0-9]+/gi)].slice(0, MAX_WORDS);
  return words
    .flatMap((first, index) => words.slice(index).map((last) => text.slice(first.index, last.index + last[0].length)))
    .sort((a, b) => b.length - a.length);
}

/** The apps that the lock names, by its manager or in its own name, in any namespace. */
export function namedApps(lock: Lock, index: PodIndex): App[] {
  const names = [...phrasesOf(mainPart(lock).manager ?? "").slice(0, 1), ...phrasesOf(lock.name)];
  const apps = names.filter(isTelling).flatMap((name) => index.appsNamed(name));
  return uniqueBy(apps, workloadKey);
}

/** Those of the lock's own namespace that fit it best. */
export function likelyUsers(lock: Lock, index: PodIndex): App[] {
  const local = namedApps(lock, index).filter(({ namespace }) => namespace === lock.namespace);
  return bestFits(lock, local);
}

/** Each clue breaks the ties of the one before. */
export function bestFits(lock: Lock, apps: App[]): App[] {
  const phrases = phrasesOf(lock.name).filter(isTelling);
  const words = phrases.filter((phrase) => /^[a-z0-9]{3,}$/.test(phrase));
  const scores: ((app: App) => number)[] = [
    ({ names }) => Number(isWrittenBy(lock, names)),
    ({ names }) => phrases.find((phrase) => names.includes(phrase))?.length ?? 0,
    ({ names }) => words.filter((word) => names.some((name) => name.includes(word))).length,
    ({ namespace }) => Number(namespace === lock.namespace),
  ];
  return scores.reduce((left, score) => {
    const values = left.map(score);
    const best = values.reduce((a, b) => Math.max(a, b), 0);
    return left.filter((_, index) => values[index] === best);
  }, apps);
}

/** Whether a program of one of these names made the last renewal. */
export function isWrittenBy(lock: Lock, names: string[] = []): boolean {
  const { manager } = mainPart(lock);
  return manager !== undefined && isTelling(manager) && names.includes(manager);
}

function isTelling(name: string): boolean {
  return !COMMON.has(name) && !/^\d*$/.test(name);
}
