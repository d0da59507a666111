/** What an elector's log says about its locks, as klog text, slog text or JSON. */

import { type Complaint, Complaints } from "./complaint.ts";
import { KEPT_OUT } from "./gate-policy.ts";
import { uniqueBy } from "./groups.ts";
import { type Named, nameOf, type ObjectKind, type ObjectRef } from "./object.ts";

export interface Mention extends Named {
  kind: ObjectKind | undefined;
  /** The log's last word on this lock. */
  status: "waits" | "leads" | "lost" | "forbidden";
  /** That word comes before a part of the log that we did not read. */
  isStale?: boolean;
  /** It lost the lock, and has begun a new campaign since. */
  competesAgain?: boolean;
  /** Who was forbidden. */
  user?: string;
}

const MAX_LINE_LENGTH = 2000;
const MAX_MENTIONS = 200;
const NAME = "[a-z0-9][a-z0-9.-]{0,252}";

/** client-go's messages, old and new, and the Java client's. */
const MESSAGE =
  /(acquired lease)|acquire leader lease|start leader election with lock|retrieving (?:resource|lease) lock|(failed to renew lease)|(?:creat|updat)(?:e|ing) (?:leader election record|lease|lock)/i;
const CAMPAIGN = /acquire leader lease|start leader election with lock/i;
const AFTER_MESSAGE = new RegExp(`^ +(${NAME})/(${NAME})`);
const AS_FIELD = new RegExp(`\\block\\\\?"?[=:] ?\\\\?"?(${NAME})/(${NAME})`);
const DENIAL = new RegExp(
  `\\b(lease|configmap|endpoint)s(?:\\.coordination\\.k8s\\.io)?(?: \\\\*"(${NAME})\\\\*")? is forbidden: .{0,400} in the namespace \\\\*"(${NAME})`,
);
const USER = /User \\*"([^"\\]+)/;
/** operator-lib never names its lock. */
const WAITS_FOR_LIFE =
  /Not the leader\. Waiting|Leader lock configmap (?:must have exactly one owner|owner reference must be a pod)/;
/** Stands for the lines between the start and the end of a long log. */
export const LOG_GAP = "\0";

const KEPT_FROM = new RegExp(
  `\\b(lease|configmap|endpoint)s(?:\\.coordination\\.k8s\\.io)? \\\\*"(${NAME})\\\\*" is forbidden: .{0,400}${KEPT_OUT}`,
  "g",
);

export interface ElectionLog {
  mentions: Mention[];
  waitsForLife: boolean;
  complaint?: Complaint;
  /** A gate has denied it something. `keptFrom` are the objects that it names. */
  isKeptOut?: boolean;
  keptFrom?: Pick<ObjectRef, "kind" | "name">[];
}

export function readElectionLog(log: string): ElectionLog {
  const mentions = new Map<string, Mention>();
  let latest: Mention | undefined;
  const complaints = new Complaints();
  for (const whole of log.split("\n")) {
    const line = whole.slice(0, MAX_LINE_LENGTH);
    if (line === LOG_GAP) {
      for (const [key, it] of mentions) mentions.set(key, { ...it, isStale: true, competesAgain: undefined });
      complaints.forget();
    }
    const mention = mentionIn(line, latest);
    if (mention?.status === "leads") complaints.forget();
    complaints.read(line);
    if (!mention) continue;
    const key = `${mention.namespace}/${mention.name}`;
    const before = mentions.get(key);
    const isCampaign = CAMPAIGN.test(line);
    // One request that fails is no lost lock.
    if (before?.status === "leads" && mention.status === "waits" && !isCampaign) continue;
    const isBack = before?.competesAgain || (before?.status === "lost" && isCampaign);
    const competesAgain = (isBack && mention.status !== "leads" && mention.status !== "lost") || undefined;
    latest = { ...mention, kind: mention.kind ?? before?.kind, competesAgain };
    if (mentions.has(key) || mentions.size < MAX_MENTIONS) mentions.set(key, latest);
  }
  const { complaint } = complaints;
  const read = { mentions: [...mentions.values()], waitsForLife: WAITS_FOR_LIFE.test(log), complaint };
  if (!log.includes(KEPT_OUT)) return read;
  const keptFrom = [...log.matchAll(KEPT_FROM)].map(([, resource = "", name = ""]) => ({
    kind: kindOf(resource),
    name,
  }));
  return { ...read, isKeptOut: true, keptFrom: uniqueBy(keptFrom, nameOf) };
}

function kindOf(resource: string): ObjectKind {
  return resource === "endpoint" ? "endpoints" : (resource as ObjectKind);
}

/** A refused create names no lock, and nor do the Java client's results. They are about the one before. */
function mentionIn(line: string, before: Mention | undefined): Mention | undefined {
  const message = MESSAGE.exec(line);
  if (!message) return undefined;
  const [, resource, deniedName, deniedIn] = DENIAL.exec(line) ?? [];
  const named = AFTER_MESSAGE.exec(line.slice(message.index + message[0].length)) ?? AS_FIELD.exec(line);
  const implied = !named && /, (?:became leader|lose leadership)/.test(line) ? before : undefined;
  const namespace = named?.[1] ?? deniedIn ?? implied?.namespace;
  const name = named?.[2]?.replace(/\.+$/, "") ?? deniedName ?? (resource ? before : implied)?.name;
  if (!namespace || !name) return undefined;
  const kind = resource ? kindOf(resource) : undefined;
  if (resource) return { namespace, name, kind, status: "forbidden", user: USER.exec(line)?.[1] };
  return { namespace, name, kind, status: message[1] ? "leads" : message[2] ? "lost" : "waits" };
}
