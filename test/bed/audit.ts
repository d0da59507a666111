import { writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";

// Logged on arrival, so a write is on record before its sender can have an answer, whatever the answer is.
const POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["ResponseStarted", "ResponseComplete"],
  rules: [{ level: "Metadata", verbs: ["create", "update", "patch", "delete", "deletecollection"] }],
};

/** The user agents of the set-up client, the electors and the server itself. */
const THE_BED = /^(test-bed|kube-controller-manager|kube-apiserver)/;

/** Writes the audit policy, and returns the API server's flags for it. */
export function auditFlags(dir: string): string[] {
  const policy = join(dir, "audit-policy.json");
  writeFileSync(policy, JSON.stringify(POLICY));
  return [`--audit-policy-file=${policy}`, `--audit-log-path=${join(dir, "audit.log")}`];
}

/** The writes of anyone but the bed, in order, like `update leases/op` or `create pods/web-0/eviction (dry run)`. */
export async function writesIn(dir: string, namespace: string): Promise<string[]> {
  const wholeLines = (await readFile(join(dir, "audit.log"), "utf8")).split("\n").slice(0, -1);
  return wholeLines
    .filter((line) => line.includes(`"namespace":"${namespace}"`))
    .map((line) => JSON.parse(line))
    .filter((event) => !THE_BED.test(event.userAgent))
    .map(({ verb, objectRef: { resource, name, subresource }, requestURI }) => {
      const target = [resource, name, subresource].filter(Boolean).join("/");
      return `${verb} ${target}${requestURI.includes("dryRun=") ? " (dry run)" : ""}`;
    });
}
