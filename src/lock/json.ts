export type JsonObject = Record<string, unknown>;

/** Real records nest two levels deep, and markers five. */
const MAX_RECORD_DEPTH = 32;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The object under `key`, or an empty one. */
export function fieldsIn(value: unknown, key: string): JsonObject {
  const inner = isJsonObject(value) ? value[key] : undefined;
  return isJsonObject(inner) ? inner : {};
}

/** The object that `text` spells, unless it is nested so deeply that writing it back could overflow the stack. */
export function parseJsonObject(text: string | undefined): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text ?? "");
    return isJsonObject(value) && fitsIn(value, MAX_RECORD_DEPTH) ? value : undefined;
  } catch {
    return undefined;
  }
}

function fitsIn(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((inner) => fitsIn(inner, levels - 1));
}
