export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

const TIMESTAMP = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d{1,9})?)(Z|[+-]\d\d:\d\d)?$/;

const UNITS_MS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: SECOND_MS,
  m: MINUTE_MS,
  h: HOUR_MS,
  d: DAY_MS,
};

/** Reads Go's durations, which kubectl takes, and days. */
export function durationMsOf(text: string): number | undefined {
  const terms = text.length <= 64 ? [...text.matchAll(/(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h|d)/gy)] : [];
  if (text !== "0" && (text === "" || terms.map(([whole]) => whole).join("") !== text)) return undefined;
  return terms.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNITS_MS[unit] ?? 0), 0);
}

/** Reads RFC 3339. A time without a zone, as Python writes it, is taken for UTC and never for this machine's zone. */
export function parseTime(text: unknown): number | undefined {
  const match = typeof text === "string" ? TIMESTAMP.exec(text) : null;
  const ms = match ? Date.parse(`${match[1]}T${match[2]}${match[3] ?? "Z"}`) : Number.NaN;
  return Number.isNaN(ms) ? undefined : ms;
}

/** RFC 3339 in UTC. Some electors accept only their own number of fraction digits. */
export function formatTime(ms: number, fractionDigits = 0): string {
  const [whole, fraction = ""] = new Date(ms).toISOString().slice(0, -1).split(".");
  return fractionDigits === 0 ? `${whole}Z` : `${whole}.${fraction.padEnd(9, "0").slice(0, fractionDigits)}Z`;
}

/** A span in the style of kubectl's AGE column: `45s`, `2m17s`, `3h5m`, `60d`. */
export function formatSpan(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / SECOND_MS));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const days = Math.floor(hours / 24);
  const rest = (count: number, unit: string) => (count === 0 ? "" : `${count}${unit}`);
  if (seconds < 120) return `${seconds}s`;
  if (minutes < 180) return `${minutes}m${minutes < 10 ? rest(seconds % 60, "s") : ""}`;
  if (hours < 48) return `${hours}h${hours < 8 ? rest(minutes % 60, "m") : ""}`;
  if (days < 730) return `${days}d${days < 8 ? rest(hours % 24, "h") : ""}`;
  return `${Math.floor(days / 365)}y`;
}
