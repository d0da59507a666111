import { Command } from "commander";
import { policyManifests } from "../render/manifests/policy.ts";
import { print } from "../render/streams.ts";
import { asYaml } from "../render/text.ts";
import { examples } from "./help.ts";

const POLICY_EXAMPLE = { "Install the admission policy": "manifests policy | kubectl apply -f -" };

export function manifestsCommand(): Command {
  const policy = new Command("policy")
    .description("the admission policy that keeps every elector out of a migration's fences (Kubernetes 1.30+)")
    .addHelpText("after", examples(POLICY_EXAMPLE))
    .action(() => printAll(policyManifests()));
  return new Command("manifests")
    .description("print YAML for `kubectl apply -f -`")
    .addCommand(policy)
    .addHelpText("after", examples(POLICY_EXAMPLE));
}

function printAll(objects: object[]): void {
  print(objects.map(asYaml).join("\n---\n"));
}
