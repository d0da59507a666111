/** All that one case consists of. Nothing in it is random. */

import type { StoredGate } from "../../src/lock/gate.ts";
import { EPOCH_MS, Timeline } from "../simulation/timeline.ts";
import type { Elector } from "./elector.ts";
import { Log } from "./log.ts";
import type { ScriptedPod } from "./pods.ts";
import type { Run } from "./run.ts";
import { Store } from "./store.ts";

/** Something that is to happen once, at a write that the script names, such as `seal lease/old`. */
export interface Hook {
  write: string;
  moment: "before" | "after" | "lost" | "late";
  /** The script's words, for the transcript to say if the write never comes. */
  text: string;
  delayMs?: number;
  act?(): void;
}

export interface Ban {
  who: "we" | "the service account";
  verb: string;
  resource: string;
  onlyClusterWide: boolean;
}

export class World {
  readonly time = new Timeline();
  readonly log = new Log(this.time);
  readonly store = new Store();
  /** By the script's name for them. A Pod stays here after it has gone. */
  readonly pods = new Map<string, ScriptedPod>();
  readonly electors: Elector[] = [];
  readonly runs: Run[] = [];
  readonly events: { namespace: string; name: string; node: string; message: string; timeMs: number }[] = [];
  readonly gates = new Map<string, StoredGate>();
  /** The electors that a gate's policy does not recognise. */
  readonly overlooked = new Set<string>();
  readonly bans: Ban[] = [];
  readonly namespaces = new Map<string, "missing" | "terminating">();
  /** The writes, such as `open lease/new`, that admission denies. */
  readonly denied: string[] = [];
  hooks: Hook[] = [];
  /** client-go's lease duration, renew deadline and retry period, for the electors that start from now on. */
  timings = { leaseS: 6, deadlineS: 4, retryS: 2 };
  /** Until the first command, a script tells what has been so for a long time. */
  hasBegun = false;
  /** No policy enforces gates any more. */
  isUnbound = false;
  hasPolicy = false;
  mayInstallPolicy = false;
  hasBudget = false;
  isDown = false;
  answer: { isYes: boolean; afterMs: number } | undefined;

  get serverNowMs(): number {
    return EPOCH_MS + this.time.nowMs;
  }

  /** A time as the server stores it, in whole seconds. */
  stamp(agoMs = 0): string {
    return `${new Date(this.serverNowMs - agoMs).toISOString().slice(0, 19)}Z`;
  }

  tell(line: string): void {
    if (this.hasBegun) this.log.add("", line);
  }

  takeHooks(moment: Hook["moment"], write: string): Hook[] {
    const due = this.hooks.filter((hook) => hook.moment === moment && hook.write === write);
    this.hooks = this.hooks.filter((hook) => !due.includes(hook));
    return due;
  }
}
