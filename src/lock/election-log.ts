/** What an elector's log says about its locks, as klog text, slog text or JSON. */

import { KEPT_OUT } from "./gate-policy.ts";
import { uniqueBy } from "./groups.ts";
import type { Named, ObjectKind, ObjectRef } from "./object.ts";
import { nameOf } from "./object.ts";

export interface Mention extends Named {
  kind: ObjectKind | undefined;
  /** The log's last word on this lock. */
  status: "waits" | "leads" | "lost" | "forbidden";
  /** It lost the lock, and has begun a new campaign since. A leader that fails to renew `waits` too. */
  competesAgain?: boolean;
  /** Who was forbidden. */
  user?: string;
}

const MAX_LINE_LENGTH = 2000;
const MAX_MENTIONS = 200;
const NAME = "[a-z0-9][a-z0-9.-]{0,252}";

/** client-go's messages, old and new. */
const MESSAGE =
  /(acquired lease)|acquire leader lease|retrieving (?:resource|lease) lock|(failed to renew lease)|(?:creat|updat)(?:e|ing) (?:leader election record|lease|lock)/i;
const CAMPAIGN = /acquire leader lease/i;
const AFTER_MESSAGE = new RegExp(`^ +(${NAME})/(${NAME})`);
const AS_FIELD = new RegExp(`\\block\\\\?"?[=:] ?\\\\?"?(${NAME})/(${NAME})`);
const DENIAL = new RegExp(
  `\\b(lease|configmap|endpoint)s(?:\\.coordination\\.k8s\\.io)?(?: \\\\*"(${NAME})\\\\*")? is forbidden: .{0,400} in the namespace \\\\*"(${NAME})`,
);
const USER = /User \\*"([^"\\]+)/;
/** operator-lib never names its lock. */
const WAITS_FOR_LIFE = /Not the leader\. Waiting/;

const KEPT_FROM = new RegExp(
  `\\b(lease|configmap|endpoint)s(?:\\.coordination\\.k8s\\.io)? \\\\*"(${NAME})\\\\*" is forbidden: .{0,400}${KEPT_OUT}`,
  "g",
);

export interface ElectionLog {
  mentions: Mention[];
  waitsForLife: boolean;
  /** A gate has denied it something. `keptFrom` are the objects that it names. */
  isKeptOut?: boolean;
  keptFrom?: Pick<ObjectRef, "kind" | "name">[];
}

export function readElectionLog(log: string): ElectionLog {
  const mentions = new Map<string, Mention>();
  let latest: Mention | undefined;
  for (const whole of log.split("\n")) {
    const mention = mentionIn(whole.slice(0, MAX_LINE_LENGTH), latest);
    if (!mention) continue;
    const key = `${mention.namespace}/${mention.name}`;
    const before = mentions.get(key);
    const isBack =
      before?.competesAgain || (before?.status === "lost" && CAMPAIGN.test(whole.slice(0, MAX_LINE_LENGTH)));
    const competesAgain = (isBack && mention.status !== "leads" && mention.status !== "lost") || undefined;
    latest = { ...mention, kind: mention.kind ?? before?.kind, competesAgain };
    if (mentions.has(key) || mentions.size < MAX_MENTIONS) mentions.set(key, latest);
  }
  const read = { mentions: [...mentions.values()], waitsForLife: WAITS_FOR_LIFE.test(log) };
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

/** A refused create names no lock, so it is about the one before. */
function mentionIn(line: string, before: Mention | undefined): Mention | undefined {
  const message = MESSAGE.exec(line);
  if (!message) return undefined;
  const [, resource, deniedName, deniedIn] = DENIAL.exec(line) ?? [];
  const named = AFTER_MESSAGE.exec(line.slice(message.index + message[0].length)) ?? AS_FIELD.exec(line);
  const namespace = named?.[1] ?? deniedIn;
  const name = named?.[2]?.replace(/\.+$/, "") ?? deniedName ?? (resource && before?.name);
  if (!namespace || !name) return undefined;
  const kind = resource ? kindOf(resource) : undefined;
  if (resource) return { namespace, name, kind, status: "forbidden", user: USER.exec(line)?.[1] };
  return { namespace, name, kind, status: message[1] ? "leads" : message[2] ? "lost" : "waits" };
}
