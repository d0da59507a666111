import { nameOf } from "../lock/object.ts";
import { formatSpan, SECOND_MS } from "../lock/time.ts";
import { lockIdJson } from "../output/locks.ts";
import { Columns } from "../output/table.ts";
import type { Leftover } from "./rules/disposable.ts";

export function leftoverTable(leftovers: Leftover[]): string {
  const rows = leftovers.map(({ report: { lock }, silentMs, why }) => [
    lock.namespace,
    nameOf(lock),
    formatSpan(silentMs),
    why ? `keep: ${why}` : "delete",
  ]);
  return new Columns().layOut([["NAMESPACE", "LOCK", "SILENT", "ACTION"], ...rows]);
}

export function leftoverJson({ report, silentMs, fate, why }: Leftover) {
  return {
    ...lockIdJson(report.lock),
    silentSeconds: Math.floor(silentMs / SECOND_MS),
    result: fate,
    reason: why ?? null,
  };
}
