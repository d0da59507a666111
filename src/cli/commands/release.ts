import { Command } from "commander";
import type { Outcome } from "../../plan/outcome.ts";
import type { ReleaseAsked } from "../../render/words/again.ts";
import { reporterFor } from "../../render/words/progress.ts";
import { releaseOutcome } from "../../render/words/release.ts";
import type { EnvWithProgress } from "../../run/env.ts";
import { recordOutcome } from "../../run/events.ts";
import { findSettledLock, type Reference } from "../../run/find.ts";
import { release } from "../../run/release.ts";
import { examples } from "../help.ts";
import { parseLock } from "../values.ts";
import { handoverOptions, handoverSettings, type Job, perform, writingOptions } from "../writing.ts";

export function releaseCommand(): Command {
  const command = new Command("release")
    .description("free a lock once its holder is proved stopped")
    .argument("<lock>", "NAME, lease/NAME, configmap/NAME or endpoints/NAME")
    .option("--force", "depose a holder that still renews: fence the lock, wait, then open it")
    .option("--evict", "evict the holder's Pod, within its disruption budget")
    .option("--assume-stopped", "take your word that the holder has stopped; the only unsafe flag")
    .option("-y, --yes", "do not ask on a terminal")
    .addHelpText(
      "after",
      examples({
        "Free a lock whose holder has gone": "release orders -n shop",
        "Depose a leader that renews but does no work": "release lease/orders --force",
        "See what evicting a for-life leader would do": "release configmap/op-lock --evict --dry-run",
      }),
    );
  for (const option of [...handoverOptions(), ...writingOptions("2m")]) command.addOption(option);

  return command.action((text: string) => {
    const typed = parseLock(text);
    const run: Job["run"] = (env, namespace) => runRelease(env, { ...typed, namespace }, releaseSettings(command));
    return perform(command, { kind: "ReleaseResult", run });
  });
}

export function releaseSettings(command: Command): ReleaseAsked {
  return { ...handoverSettings(command), force: command.opts<{ force?: boolean }>().force ?? false };
}

export async function runRelease(env: EnvWithProgress, reference: Reference, asked: ReleaseAsked): Promise<Outcome> {
  const lock = await findSettledLock(env, reference);
  const result = await release({ ...env, reporter: reporterFor(env.progress) }, lock, asked);
  const outcome = releaseOutcome(result, asked);
  await recordOutcome(env.cluster, result.written, outcome);
  return outcome;
}
