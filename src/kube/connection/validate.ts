import type { Cluster, ExecPlugin, User } from "./entries.ts";
import { quoted } from "./messages.ts";

// Each function says what makes an entry unusable, as the rest of a sentence that begins with the entry's name.
// Addresses are not repeated, because they can hold a password.

const EXEC_API_VERSIONS = ["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"];

export function clusterProblem(cluster: Cluster): string | undefined {
  if (!cluster.server) return "has no server";
  if (!/^https?:\/\/[^/\\][^\\]*$/i.test(cluster.server) || !URL.canParse(cluster.server)) {
    return "needs a server of the form https://HOST[:PORT][/PATH]";
  }
  const server = new URL(cluster.server);
  if (server.username || server.password) return "has credentials in its server address; move them to a user";
  if (cluster.proxyUrl && !(/^(https?|socks5):\/\//i.test(cluster.proxyUrl) && URL.canParse(cluster.proxyUrl))) {
    return "needs a proxy-url that is an http://, https:// or socks5:// address";
  }
  if (cluster.caFile && cluster.caData) return "sets both certificate-authority and certificate-authority-data";
  if (server.protocol === "https:" && cluster.skipTLSVerify && (cluster.caFile || cluster.caData)) {
    return "sets both a certificate authority and insecure-skip-tls-verify";
  }
  return undefined;
}

export function userProblem(user: User): string | undefined {
  if ((user.token || user.tokenFile) && (user.username || user.password)) return "sets both a token and a password";
  if (user.certFile || user.certData) {
    if (user.certFile && user.certData) return "sets both client-certificate and client-certificate-data";
    if (user.keyFile && user.keyData) return "sets both client-key and client-key-data";
    if (!user.keyFile && !user.keyData) return "has a client certificate without its key";
  }
  const { user: as, uid, groups, extra } = user.impersonation;
  if (!as && (uid || groups.length > 0 || extra.length > 0))
    return "sets as-uid, as-groups or as-user-extra without as";
  if (user.authProvider && user.exec) return "sets both auth-provider and exec";
  if (user.authProvider && user.authProvider.name !== "oidc") {
    return `uses the auth-provider ${quoted(user.authProvider.name)}, which kubectl does not have; use an exec plugin`;
  }
  return user.exec && execProblem(user.exec);
}

function execProblem(exec: ExecPlugin): string | undefined {
  if (!exec.command) return "has an exec plugin without a command";
  if (!EXEC_API_VERSIONS.includes(exec.apiVersion)) {
    return `needs an exec apiVersion of ${EXEC_API_VERSIONS.join(" or ")}`;
  }
  if (!["Never", "IfAvailable", "Always"].includes(exec.interactiveMode)) {
    return "needs an exec interactiveMode of Never, IfAvailable or Always";
  }
  return "" in exec.env ? "has an exec env entry without a name" : undefined;
}
