/** The line of a log that best says what went wrong, and what it means where we know. */

import { KEPT_OUT } from "./gate-policy.ts";
import { parseTime } from "./time.ts";

export interface Complaint {
  /** Bounded, and with credentials masked. It is not yet escaped. */
  text: string;
  /** By its node's clock. */
  timeMs: number | undefined;
  cause?: Cause;
  /** What the cause is about, such as a webhook or a namespace. */
  name?: string;
  /** It is certain to be about an election in Kubernetes. */
  isOfElection: boolean;
  /** It is no error, but only the last thing that was said. */
  isPlain?: boolean;
}

const QUOTED = String.raw`\\*"([\w.-]{1,253})\\*"`;

/** The first that matches counts. */
const CAUSES = {
  timings: /(?:leaseDuration|renewDeadline|retryPeriod) must be greater than/i,
  "no-own-namespace": /unable to find leader election namespace/,
  "old-lock-kind": /lock is removed, migrate to|Invalid lock-type/,
  gate: new RegExp(KEPT_OUT),
  webhook: new RegExp(`webhook ${QUOTED}`),
  policy: /ValidatingAdmissionPolicy '([\w.-]{1,253})'/,
  "no-namespace": new RegExp(`namespaces ${QUOTED} not found`),
  "namespace-ending": /namespace ([\w-]{1,63}) because it is being terminated/,
  "no-lock": new RegExp(String.raw`(?:leases(?:\.coordination\.k8s\.io)?|configmaps|endpoints) ${QUOTED} not found`),
  quota: /exceeded quota: ([\w.-]{1,253})/,
  invalid: /is invalid: /,
  rights: /is forbidden: User /,
  token: /\bUnauthorized\b|asked for the client to provide credentials/,
  certificate: /\bx509: /,
  throttled: /too many requests/i,
  unreachable:
    /connection refused|connection reset|no route to host|no such host|network is unreachable|i\/o timeout|: EOF|client connection lost/,
  limiter: /rate limiter Wait returned an error|rate: Wait\(n=\d+\) would exceed/,
  storage: /etcdserver: |database is locked/,
  slow: /deadline exceeded|Client\.Timeout|handshake timeout|did not complete within|unable to return a response in the time|timed out/i,
  conflict: /the object has been modified/,
};
export type Cause = keyof typeof CAUSES;

const MAX_QUOTE_LENGTH = 400;
const KUBELET_TIME = /^(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)) /;
const ERROR =
  /^[EF]\d{4} |^(?:panic|fatal|error)\b|\b(?:ERROR|FATAL|SEVERE|PANIC)\b|\b(?:level|severity)"?[=:] ?"?(?:error|fatal|d?panic)|Exception\b|^(?:Error|Fatal)\b/;
const OF_ELECTION =
  /leaderelection\.go|resource lock|lease lock|leader election (?:record|namespace)|coordination\.k8s\.io|LeaseLock|Failed to update lock|leaseDuration|renewDeadline|lock is removed/i;
/** These fail with the election, and often before it has begun. Any other error may be about a database. */
const OF_API = /reflector\.go|Failed to (?:list|watch)\b/;
const SHARED_CAUSES: Cause[] = ["token", "certificate", "unreachable"];
/** It follows from the errors before it, whatever it says. */
const RESULT = /failed to renew lease|leader ?election lost|failed to release lock/i;
/** A limiter fails at once if the request before it has used up the time. */
const SAME_ATTEMPT_LINES = 3;

const SECRETS: [RegExp, string][] = [
  [/\beyJ[\w-]+\.[\w.-]+/g, "REDACTED"],
  [/\b(Bearer|Basic) +[\w.~+/=-]{6,}/gi, "$1 REDACTED"],
  [/(:\/\/)[^\s/@]+@/g, "$1REDACTED@"],
  [/(\w+:)[^\s:@/]+(@(?:tcp|unix)\()/g, "$1REDACTED$2"],
  [
    /((?:pass(?:word|wd)?|pwd|secret|token|credentials?|[_-]key|apikey|signature|\bsig)\\*["']?(?: ?= ?|: ?))(?:\\*"[^"]*"|'[^']*'|[^\s,&;]+)/gi,
    "$1REDACTED",
  ],
  [/(--[\w-]*(?:password|secret|token|key) +)[^\s-]\S*/gi, "$1REDACTED"],
];

/** Reads a log line by line. An error of the election counts before any later one. */
export class Complaints {
  private understood: { line: string; cause?: Cause; name?: string; at: number; isOfElection: boolean } | undefined;
  private error: string | undefined;
  private last: string | undefined;
  private count = 0;

  /** What came before says nothing of the present. */
  forget(): void {
    this.understood = undefined;
    this.error = undefined;
  }

  read(line: string): void {
    const text = line.replace(KUBELET_TIME, "");
    if (!/\w/.test(text)) return;
    this.count++;
    this.last = line;
    const isError = ERROR.test(text);
    if (isError) this.error = line;
    if (RESULT.test(text) || !(isError || /fail|error|unable|cannot/i.test(text))) return;
    const isOfElection = OF_ELECTION.test(text);
    if (!isOfElection && (!OF_API.test(text) || this.understood?.isOfElection)) return;
    for (const [cause, pattern] of Object.entries(CAUSES) as [Cause, RegExp][]) {
      const match = pattern.exec(text);
      if (!match || !(isOfElection || SHARED_CAUSES.includes(cause))) continue;
      const isEcho = cause === "limiter" && this.understood?.cause !== cause;
      if (isEcho && this.understood?.cause && this.count - this.understood.at <= SAME_ATTEMPT_LINES) return;
      this.understood = { line, cause, name: match[1], at: this.count, isOfElection };
      return;
    }
    if (isOfElection && isError && !this.understood?.cause) this.understood = { line, at: this.count, isOfElection };
  }

  get complaint(): Complaint | undefined {
    const { line = this.error ?? this.last, cause, name, isOfElection = false } = this.understood ?? {};
    if (line === undefined) return undefined;
    const [prefix = "", time] = KUBELET_TIME.exec(line) ?? [];
    const masked = SECRETS.reduce(
      (text, [pattern, mask]) => text.replace(pattern, mask),
      line.slice(prefix.length),
    ).trim();
    const text = shortened(masked, cause && CAUSES[cause].exec(masked)?.index);
    return { text, timeMs: parseTime(time), cause, name, isOfElection, isPlain: !cause && !this.error };
  }
}

/** Keeps its start, and the words around its cause or else its end. */
function shortened(text: string, causeAt = text.length): string {
  if (text.length <= MAX_QUOTE_LENGTH) return text;
  const half = MAX_QUOTE_LENGTH / 2;
  const from = Math.max(half, Math.min(causeAt - half / 2, text.length - half));
  const [gap, rest] = [from > half ? " … " : "", from + half < text.length ? " …" : ""];
  return text.slice(0, half) + gap + text.slice(from, from + half) + rest;
}
