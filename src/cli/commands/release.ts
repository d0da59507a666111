import { Command } from "commander";
import { findSettledLock } from "../../run/find.ts";
import { release } from "../../run/release.ts";
import { examples } from "../help.ts";
import { parseLock } from "../values.ts";
import { type HandoverFlags, handoverOptions, handoverSettings, perform, writingOptions } from "../writing.ts";

interface Flags extends HandoverFlags {
  force?: boolean;
  evict?: boolean;
}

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

  return command.action((text: string, flags: Flags) => {
    const typed = parseLock(text);
    const options = { ...handoverSettings(flags), force: flags.force ?? false, evict: flags.evict ?? false };
    return perform(command, {
      kind: "ReleaseResult",
      run: async (env, namespace) => release(env, await findSettledLock(env, { ...typed, namespace }), options),
    });
  });
}
