/** `migrate --watch`: its flags, and the process around it. */

import { randomUUID } from "node:crypto";
import { type Command, Option } from "commander";
import { clock } from "../../command/clock.ts";
import { flag } from "../../command/flags.ts";
import { interruption } from "../../command/interrupt.ts";
import { adviserFor, openSession } from "../../command/session.ts";
import { requireNamespace } from "../../holders/find.ts";
import type { Watcher } from "../../lock/gate.ts";
import { nameOf } from "../../lock/object.ts";
import { MINUTE_MS, SECOND_MS } from "../../lock/time.ts";
import { Failure } from "../../output/words/outcome.ts";
import { sharingWatches } from "../../runtime/shared-watches.ts";
import { MAX_DURATION_MS } from "../../runtime/steps/options.ts";
import { gateRequest } from "../command.ts";
import { MOVES } from "../steps/upkeep.ts";
import { openJournal } from "./journal.ts";
import { Slots } from "./slots.ts";
import { type Selection, WorkloadWatcher } from "./watcher.ts";

/** How many workloads it takes up at once. */
const STARTS = 8;
const MAX_GARBAGE_BYTES = 8 * 2 ** 20;
const WATCH_FLAGS = ["watch", "selector", "allNamespaces", "healthPort", "lapse", "grace", "output", "yes"];

interface Flags {
  watch?: boolean;
  allNamespaces?: boolean;
  healthPort?: number;
  output?: "json";
}

export function watchOptions(): Option[] {
  const parsePort = (text: string) => {
    if (/^\d+$/.test(text) && Number(text) > 0 && Number(text) < 2 ** 16) return Number(text);
    throw new Failure("it must be a port, such as 8080");
  };
  return [
    new Option(
      "-w, --watch",
      "stay, and see every rollout and failover through; by default of each workload with a lock",
    ),
    new Option("-A, --all-namespaces", "with --watch: in every namespace"),
    flag("--health-port <port>", "with --watch: answer HTTP probes on this port", parsePort),
  ];
}

/** Checks the flags that go with `--watch`, or only with it. */
export function isWatch(command: Command, upgradeArgv: string[] | undefined): boolean {
  const { watch = false, allNamespaces, healthPort } = command.opts<Flags>();
  if (!watch && (allNamespaces || healthPort))
    throw new Failure(`${healthPort ? "--health-port" : "-A"} needs --watch`);
  if (!watch) return false;
  if (upgradeArgv) throw new Failure("--watch runs no command: it sees to whatever rollout comes");
  const isGiven = (option: Option) => command.getOptionValueSource(option.attributeName()) === "cli";
  const misplaced = command.options.find((option) => isGiven(option) && !WATCH_FLAGS.includes(option.attributeName()));
  if (misplaced) throw new Failure(`${misplaced.long} does not go with --watch`);
  return true;
}

export async function runWatch(command: Command): Promise<void> {
  const { allNamespaces, healthPort, output } = command.opts<Flags>();
  const askedIn = gateRequest(command, undefined);
  const interrupt = interruption();
  const { cluster, namespace } = await openSession(command, interrupt);
  const { workloads: named, selector, lapseMs } = askedIn(namespace);
  const selection = { namespace: allNamespaces ? undefined : namespace, named, selector };
  if (!allNamespaces) await requireNamespace(cluster, namespace);

  const everySeconds = (Number.isFinite(lapseMs) ? lapseMs / MOVES : MINUTE_MS) / SECOND_MS;
  const watcher = { id: randomUUID(), pod: ownPod(), everySeconds };
  const journal = openJournal(cluster, adviserFor(command), output !== undefined);
  const watching = new WorkloadWatcher(
    {
      env: { cluster: sharingWatches({ cluster, clock, interrupt }, selection.namespace), clock, interrupt },
      journal,
      watcher,
      optionsFor: (workload) => ({
        ...askedIn(workload.namespace),
        ...{ workloads: [workload], selector: undefined, runId: randomUUID(), timeoutMs: MAX_DURATION_MS, watcher },
      }),
      isChosen: named.length > 0 || selector !== undefined,
      gated: new Set(),
      starts: new Slots(STARTS),
    },
    selection,
  );
  keepHeapSmall();
  await watching.start();
  if (healthPort) await answerProbes(healthPort);
  journal.about().step(`watching ${selectionWords(selection)}`);
  await watching.finish();
}

/** `manifests watcher` sets these. With them, a watcher that takes this one's place need not wait for it to go quiet. */
function ownPod(): Watcher["pod"] {
  const { POD_NAMESPACE: namespace, POD_NAME: name } = process.env;
  return namespace && name ? { namespace, name } : undefined;
}

/** Left alone, Bun lets garbage grow with the machine's memory, to more than all that a watcher needs. */
function keepHeapSmall(): void {
  const { Bun } = globalThis as { Bun?: { gc(isFull: boolean): void } };
  let lastBytes = 0;
  const collect = () => {
    const bytes = process.memoryUsage.rss();
    lastBytes = Math.min(lastBytes, bytes);
    if (bytes < lastBytes + MAX_GARBAGE_BYTES) return;
    Bun?.gc(true);
    lastBytes = process.memoryUsage.rss();
  };
  setInterval(collect, SECOND_MS).unref();
}

/** An outage of the API server is no reason to restart, so any answer is a good one. */
async function answerProbes(port: number): Promise<void> {
  const { createServer } = await import("node:http");
  const server = createServer((_, response) => response.end("ok\n")).unref();
  await new Promise<void>((resolve, reject) => server.once("error", reject).listen(port, resolve));
}

function selectionWords({ namespace, named, selector }: Selection): string {
  const which =
    named.map(nameOf).join(", ") || `each workload that ${selector ? `matches ${selector}` : "holds a lock"}`;
  return `${which} in ${namespace ?? "any namespace"}`;
}
