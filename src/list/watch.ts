/** Reports each change of holder or state, until it is interrupted. */

import { type LockQuery, listLocks } from "../holders/list.ts";
import { isTrouble } from "../kube/cluster.ts";
import type { Env } from "../kube/env.ts";
import { MINUTE_MS, SECOND_MS } from "../lock/time.ts";
import { remark } from "../output/words/outcome.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import { Mirror } from "./mirror.ts";
import type { LockChange } from "./rules/changes.ts";
import { WatchedLocks } from "./watched-locks.ts";

const PACE_MS = 200;
const MAX_OUTAGE_MS = 15 * MINUTE_MS;

type Listener = (changes: LockChange[], unseen: string[]) => void;

export async function watchLocks(env: EnvWithProgress, query: LockQuery, tell: Listener): Promise<void> {
  const { clock, progress, interrupt } = env;
  const [watched, mirror] = [new WatchedLocks(env), new Mirror(env, query)];
  await begin(env, query, watched, mirror, tell);

  let wasCutOff = false;
  while (!interrupt.aborted) {
    await mirror.wakeup.wait(clock, SECOND_MS - PACE_MS);
    await clock.sleep(PACE_MS, interrupt);
    const [trouble] = mirror.troubles.values();
    const outageMs = trouble ? clock.nowMs() - trouble.sinceMs : 0;
    if (trouble?.error.trouble === "forbidden" || outageMs > MAX_OUTAGE_MS) throw trouble?.error;
    const isCutOff = outageMs > SECOND_MS;
    if (isCutOff && !wasCutOff) progress.warn(remark(`no news until the server is back: ${trouble?.error.message}`));
    if (wasCutOff && !trouble) progress.step("watching again");
    wasCutOff = trouble !== undefined && (wasCutOff || isCutOff);
    try {
      if (!trouble) tell(await watched.update(mirror), []);
    } catch (error) {
      if (!isTrouble(error, "unavailable")) throw error;
    }
  }
}

async function begin({ cluster }: Env, query: LockQuery, watched: WatchedLocks, mirror: Mirror, tell: Listener) {
  const { reports, serverNowMs, unseen, snapshot } = await listLocks(cluster, query);
  const listed = reports.map((report): LockChange => ({ ...watched.enter(report, serverNowMs), kind: "listed" }));
  tell(listed, unseen);
  mirror.start(snapshot);
}
