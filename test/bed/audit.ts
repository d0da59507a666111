import { writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";

/** Lists of Leases are on record in these namespaces only, which need not exist. */
const AUDITED_NAMESPACES = ["default", "audited-a", "audited-b"];

const POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  rules: [
    // Logged on arrival, so a write is on record before its sender can have an answer, whatever the answer is.
    {
      level: "Metadata",
      verbs: ["create", "update", "patch", "delete", "deletecollection"],
      omitStages: ["ResponseStarted", "ResponseComplete"],
    },
    // Logged at the end, because only then does an event name the impersonated user.
    {
      level: "Metadata",
      verbs: ["list"],
      namespaces: AUDITED_NAMESPACES,
      resources: [{ group: "coordination.k8s.io" }],
      omitStages: ["RequestReceived"],
    },
  ],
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
export async function writesIn(dir: string, namespace: string, alsoTheBed?: RegExp): Promise<string[]> {
  return (await eventsWith(dir, `"namespace":"${namespace}"`))
    .filter((event) => event.verb !== "list" && ![THE_BED, alsoTheBed].some((it) => it?.test(event.userAgent)))
    .map(({ verb, objectRef: { resource, name, subresource }, requestURI }) => {
      const target = [resource, name, subresource].filter(Boolean).join("/");
      return `${verb} ${target}${requestURI.includes("dryRun=") ? " (dry run)" : ""}`;
    });
}

/** Who listed Leases with this label selector, and where. Undefined until the server has logged it. */
export async function listerOf(dir: string, selector: string) {
  const [event] = await eventsWith(dir, `labelSelector=${selector}`);
  return event && { user: event.user, as: event.impersonatedUser, namespace: event.objectRef.namespace };
}

/** The log has every renewal of every elector, so only the lines that match are decoded. */
async function eventsWith(dir: string, text: string) {
  const log = await readFile(join(dir, "audit.log"));
  const events = [];
  for (let found = log.indexOf(text); found >= 0; ) {
    const end = log.indexOf("\n", found);
    // The server is still writing that line.
    if (end < 0) break;
    events.push(JSON.parse(log.toString("utf8", log.lastIndexOf("\n", found) + 1, end)));
    found = log.indexOf(text, end);
  }
  return events;
}
