/**
 * A JSON record in an annotation of a ConfigMap or Endpoints. Libraries disagree about its fields, and most
 * cannot read another's, so we write back the dialect that we found:
 *
 *   client-go, Java, C#   "leaseDurationSeconds": 15      RFC 3339 with 0, 3 or 6 fraction digits
 *   fabric8               "leaseDuration": "PT15S" or 15.0    6 fraction digits
 *   Python                "leaseDurationSeconds": "15"    "2026-03-04 05:06:07.123456", no transitions
 */

import type { ElectionRecord, Format, RecordValues } from "../format.ts";
import { type JsonObject, parseJsonObject } from "../json.ts";
import { formatTime, parseTime } from "../time.ts";

export const ELECTION_ANNOTATION = "control-plane.alpha.kubernetes.io/leader";

/**
 * A bar is a JSON array, which no library can take for a record. Python would take anything else for a free lock:
 * an object of the wrong shape, and in its newer versions invalid JSON, which is how older bars are spelt.
 */
const BARRED = /^(?:\["barredBy","([^"]+)"\]|\{"barredBy":"([^"]+)")$/;
/** fabric8 reads no dialect but its own. The others find an open lock in any, but need their own duration in a fence. */
const OPEN_TO_ALL = { leaseDuration: "" };
const ISO_DURATION = /^PT(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?$/;

export const annotation: Format = {
  timed: true,
  renewalPath: ["f:metadata", "f:annotations", `f:${ELECTION_ANNOTATION}`],
  recognises: (object) => object.kind !== "lease" && ELECTION_ANNOTATION in object.annotations,
  read: (object) => readRecord(object.annotations[ELECTION_ANNOTATION] ?? ""),

  write(object, values) {
    const found = parseJsonObject(object?.annotations[ELECTION_ANNOTATION]) ?? parseJsonObject(values.template);
    return {
      annotations: {
        [ELECTION_ANNOTATION]: JSON.stringify(inDialectOf(found ?? (values.holder ? {} : OPEN_TO_ALL), values)),
      },
    };
  },

  bar: (holder) => ({ annotations: { [ELECTION_ANNOTATION]: JSON.stringify(["barredBy", holder]) } }),

  template(object) {
    const fields = parseJsonObject(object.annotations[ELECTION_ANNOTATION]);
    return fields && JSON.stringify({ ...fields, holderIdentity: "" });
  },
};

function readRecord(text: string): ElectionRecord {
  const fields = parseJsonObject(text);
  if (!fields) {
    const holder = BARRED.exec(text)?.slice(1).find(Boolean);
    if (holder !== undefined) return { holder, barred: true, fingerprint: text };
    if (text === "") return { holder: "", fingerprint: text };
    return { holder: "", unreadable: "its election annotation is not a JSON record", fingerprint: text };
  }
  const holder = fields.holderIdentity ?? "";
  if (typeof holder !== "string") return { holder: "", unreadable: "its holder is not text", fingerprint: text };
  return {
    holder,
    durationS: readDurationS(fields.leaseDuration ?? fields.leaseDurationSeconds),
    acquireMs: parseTime(fields.acquireTime),
    renewMs: parseTime(fields.renewTime),
    transitions: typeof fields.leaderTransitions === "number" ? fields.leaderTransitions : undefined,
    fingerprint: text,
  };
}

function readDurationS(value: unknown): number | undefined {
  if (typeof value !== "string" && typeof value !== "number") return undefined;
  const iso = ISO_DURATION.exec(String(value));
  const seconds = iso ? Number(iso[1] ?? 0) * 3600 + Number(iso[2] ?? 0) * 60 + Number(iso[3] ?? 0) : Number(value);
  return seconds > 0 && Number.isFinite(seconds) ? Math.ceil(seconds) : undefined;
}

/** Fields that we do not know stay as they are: Istio's `holderKey` is what keeps its default revision out. */
function inDialectOf(found: JsonObject, { holder, durationS, acquireMs, renewMs }: RecordValues): JsonObject {
  const record = (time: (ms: number) => string, rest: JsonObject) => ({
    ...found,
    // A record with both spellings of the duration must not keep a stale one.
    ...("leaseDurationSeconds" in found && { leaseDurationSeconds: durationS }),
    ...("leaseDuration" in found && {
      leaseDuration: typeof found.leaseDuration === "string" ? `PT${durationS}S` : durationS,
    }),
    holderIdentity: holder,
    acquireTime: time(acquireMs),
    renewTime: time(renewMs),
    ...rest,
  });
  if (typeof found.leaseDurationSeconds === "string") {
    return record((ms) => formatTime(ms, 6).replace("T", " ").slice(0, -1), { leaseDurationSeconds: `${durationS}` });
  }
  const leaderTransitions = found.leaderTransitions ?? 0;
  if ("leaseDuration" in found) return record((ms) => formatTime(ms, 6), { leaderTransitions });
  const digits = typeof found.renewTime === "string" ? (/\.(\d{1,9})/.exec(found.renewTime)?.[1]?.length ?? 0) : 0;
  return record((ms) => formatTime(ms, digits), { leaseDurationSeconds: durationS, leaderTransitions });
}
