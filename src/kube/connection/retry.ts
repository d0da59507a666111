import * as v from "valibot";
import type { Request } from "../transport.ts";
import type { Answer } from "./exchange.ts";

const MAX_ATTEMPTS = 5;
const FIRST_BACKOFF_MS = 100;
const WITH_CAUSES = v.object({ details: v.object({ causes: v.array(v.object({ reason: v.optional(v.string()) })) }) });

/**
 * How long to wait before another attempt, or undefined if there must be none. After a reset or a 5xx a write may
 * have been applied, so only a 429 lets it be repeated.
 */
export function retryDelayMs(method: Request["method"], result: Answer | "reset", attempt: number): number | undefined {
  if (attempt >= MAX_ATTEMPTS) return undefined;
  const isRead = method === "GET";
  const backoffMs = FIRST_BACKOFF_MS * 2 ** (attempt - 1);
  if (result === "reset") return isRead ? backoffMs : undefined;

  const { status, body } = result.reply;
  // A budget's 429 is a decision about an eviction, which the caller reports, and no sign of load.
  if (v.is(WITH_CAUSES, body) && body.details.causes.some(({ reason }) => reason === "DisruptionBudget"))
    return undefined;
  if (status === 429 || (isRead && status >= 500)) return Math.max(backoffMs, retryAfterMs(result));
  // The next attempt has a fresh credential; if that is rejected too, a third will be.
  return isRead && status === 401 && attempt === 1 ? 0 : undefined;
}

function retryAfterMs({ retryAfter = "", reply }: Answer): number {
  if (/^\d+$/.test(retryAfter)) return Number(retryAfter) * 1000;
  return Date.parse(retryAfter) - (reply.serverTimeMs ?? Date.now()) || 0;
}
