import { Command } from "commander";
import { checkScope, flag } from "../command/flags.ts";
import { examples } from "../command/help.ts";
import { LOCK_OR_WORKLOAD, parseName, parsePod, parseSubjects } from "../command/values.ts";
import { handoverOptions, handoverSettings, perform, writingOptions } from "../command/writing.ts";
import { inLanes } from "../holders/lanes.ts";
import { describeHolder } from "../lock/holder.ts";
import { present } from "../output/words/grammar.ts";
import { Failure, type Outcome, type Remark, remark, type Succession } from "../output/words/outcome.ts";
import type { EnvWithProgress } from "../runtime/env.ts";
import { recordOutcome } from "../runtime/events.ts";
import { switches } from "../runtime/steps/again.ts";
import { releaseOutcome, shownLocks } from "./ending.ts";
import { release } from "./run.ts";
import { MAX_LOCKS } from "./select.ts";
import type { ReleaseOptions } from "./steps/options.ts";

interface Flags {
  allNamespaces?: boolean;
  node?: string;
  force?: boolean;
  to?: string;
}

export function releaseCommand(): Command {
  const command = new Command("release")
    .summary("free a stuck lock, or move leadership to another Pod or node")
    .description(
      "Free locks so that another Pod can lead. A lock is opened only once its holder is proved stopped. " +
        "A holder that still works is left alone, unless you pass --evict or --force.",
    )
    .argument("[lock|workload...]", `${LOCK_OR_WORKLOAD}; a workload stands for all its locks`)
    .addOption(flag("--node <name>", "the locks held on this node; they should go to other nodes", parseNode))
    .option("-A, --all-namespaces", "with --node, in every namespace")
    .option("--evict", "evict the holder's Pod, within its disruption budget, and free every lock that it holds")
    .option(
      "--force",
      "take the lock from a working holder: close (fence) it, wait until the holder has stopped, and open it",
    )
    .addOption(flag("--to <pod>", "the Pod that should lead next; needs the admission policy", parsePod))
    .option("--assume-stopped", "UNSAFE: do not wait for proof that the holder has stopped")
    .option("-y, --yes", "do not ask on a terminal")
    .addHelpText(
      "after",
      examples({
        "Free a lock whose holder has gone": "release orders -n shop",
        "Replace a leader that does no work": "release deploy/orders -n shop --evict",
        "Move all leadership off a node before maintenance": "release --node cp-1 -A --evict --force",
        "Choose the next leader": "release lease/orders --evict --to pod/orders-7d4b9c6f5-x2k4p",
        "See the plan, and change nothing": "release lease/orders --force --dry-run",
      }),
    );
  for (const option of [...handoverOptions(), ...writingOptions("2m")]) command.addOption(option);
  return command.action(() => perform(command, { kind: "ReleaseResult", run: releaseRequest(command) }));
}

/** Checks the command line, and returns the run that it asks for. */
export function releaseRequest(command: Command, overrides: Partial<ReleaseOptions> = {}) {
  const { allNamespaces, node, force = false, to } = command.opts<Flags>();
  const words = command.args;
  const subjects = parseSubjects(words, MAX_LOCKS);
  if (words.length === 0 && !node) throw new Failure("name a lock or a workload, or give --node");
  checkScope(command);
  if (to && words.length === 0)
    throw new Failure("--to names one Pod, so name the lock or the workload that it should lead");

  return async (env: EnvWithProgress, namespace: string): Promise<Outcome> => {
    const scope = { words, namespace: allNamespaces ? undefined : namespace };
    const asked = { ...handoverSettings(command), force, to, node, scope, ...overrides };
    const request = { ...subjects(namespace), isEverywhere: allNamespaces };
    const result = await release(env, request, asked);
    const outcome = releaseOutcome(result, asked);
    const events = shownLocks(result).map((each, index) => ({ ...each, ending: outcome.locks?.[index] ?? outcome }));
    await inLanes(events, ({ isChanged, lastSeen, succession, ending: { status, remarks } }) =>
      recordOutcome(env.cluster, isChanged ? [lastSeen] : [], {
        status,
        remarks: [howRemark(succession, asked), ...remarks],
      }),
    );
    return outcome;
  };
}

function parseNode(text: string, earlier: string | undefined): string {
  if (earlier !== undefined && earlier !== text) throw new Failure("one release takes one node");
  return parseName(text);
}

/** For the Event, whose reader has not seen the command. */
function howRemark({ previous, proof }: Succession, { evict, force, assumeStopped }: ReleaseOptions): Remark {
  const command = ["release", ...switches({ evict, force, assumeStopped })].join(" ");
  const stopped = proof && (proof === "assumed" ? "taken as stopped" : `proved stopped by ${proof}`);
  return remark(present([command, previous && `from ${describeHolder(previous)}`, stopped]).join(", "));
}
