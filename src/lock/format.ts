import type { Edit, LockObject } from "./object.ts";

/** What an elector wrote into one object. */
export interface ElectionRecord {
  /** Empty when the record names nobody. */
  holder: string;
  durationS?: number;
  acquireMs?: number;
  renewMs?: number;
  transitions?: number;
  /** Which of the elections in one object this is. */
  role?: string;
  /** It is a fence that no elector can read. */
  barred?: boolean;
  /** Why the record makes no sense to us, if it does not. */
  unreadable?: string;
  /** Changes with every write by an elector, and with nothing else. */
  fingerprint: string;
}

/** The values of a record that we write: a fence, or with an empty or null holder an open lock. */
export interface RecordValues {
  holder: string | null;
  durationS: number;
  acquireMs: number;
  renewMs: number;
  /** The format's own note of what the record looked like, where the object no longer shows it. */
  template: string | undefined;
}

/** One way of keeping a record in an object. */
export interface Format {
  /** Held by renewing it, rather than for as long as it exists. */
  timed: boolean;
  /** What its electors go by, where the record stores no duration. Fit for a state, never for a proof. */
  usualDurationS?: number;
  /** Its standbys take over as soon as the holder's Pod is not Ready. */
  lastsWhileReady?: boolean;
  /** Where `managedFields` lists the field that each renewal writes. */
  renewalPath: string[];
  recognises(object: LockObject): boolean;
  read(object: LockObject): ElectionRecord;
  /** A copy of the object for each election in its `data`, which a listing must then fetch. */
  split?(object: LockObject): LockObject[];
  /** The edit that stores `values`. A format without it is never written. */
  write?(object: LockObject | undefined, values: RecordValues): Edit;
  /** A fence that keeps every elector out with no refresh, and is unsafe while a leader may be alive. */
  bar?(holder: string): Edit;
  /** What `write` needs in order to restore the record after `bar` has replaced it. */
  template?(object: LockObject): string | undefined;
  /** Why this lock is not ours to change. */
  offLimits?: string;
}
