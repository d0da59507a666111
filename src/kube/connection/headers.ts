import manifest from "../../../package.json" with { type: "json" };
import type { Choice } from "./choose.ts";
import type { Credential } from "./credentials.ts";

export type Headers = Record<string, string | string[]>;

/** The headers of every request: who is asking, and on whose behalf. */
export function commonHeaders({ cluster, user }: Choice, credential: Credential): Headers {
  const headers: Headers = {};
  const add = (name: string, ...values: string[]) => {
    for (const value of values) {
      if (/\p{Cc}/u.test(value))
        throw new Error(`the value for the ${name} header has a line break or control character`);
      // Node writes a header as Latin-1 and the server reads UTF-8, which would turn "josé" into another user.
      const bytes = Buffer.from(value).toString("latin1");
      const earlier = headers[name];
      headers[name] = earlier === undefined ? bytes : [earlier, bytes].flat();
    }
  };
  add("user-agent", `kubectl-leader/${manifest.version} (${process.platform}/${process.arch})`);
  if (!cluster.disableCompression) add("accept-encoding", "gzip");
  if (credential.authorization) add("authorization", credential.authorization);

  const { impersonation } = user;
  if (impersonation.user) add("impersonate-user", impersonation.user);
  if (impersonation.uid) add("impersonate-uid", impersonation.uid);
  add("impersonate-group", ...impersonation.groups);
  for (const [key, values] of impersonation.extra) add(`impersonate-extra-${asHeaderName(key)}`, ...values);
  return headers;
}

function asHeaderName(key: string): string {
  return encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29").toLowerCase();
}
