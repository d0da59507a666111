import path from "node:path";
import type { Cluster, User } from "./entries.ts";

/** kubectl's connection flags. As there, an empty or false one overrides nothing. */
export interface ConnectionFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  cluster?: string;
  user?: string;
  server?: string;
  certificateAuthority?: string;
  insecureSkipTlsVerify?: boolean;
  tlsServerName?: string;
  disableCompression?: boolean;
  token?: string;
  username?: string;
  password?: string;
  clientCertificate?: string;
  clientKey?: string;
  as?: string;
  asGroup?: string[];
  asUid?: string;
  /** In milliseconds. */
  requestTimeout?: number;
}

export function overriddenCluster(cluster: Cluster, flags: ConnectionFlags): Cluster {
  const caFile = absolute(flags.certificateAuthority);
  const skipTLSVerify = flags.insecureSkipTlsVerify ?? false;
  return {
    ...cluster,
    // Either flag replaces all that the kubeconfig says about trust.
    ...((caFile || skipTLSVerify) && { caFile, caData: "", skipTLSVerify }),
    server: flags.server || cluster.server,
    // The kubeconfig's name belongs to the kubeconfig's server.
    tlsServerName: flags.tlsServerName || (flags.server ? "" : cluster.tlsServerName),
    disableCompression: flags.disableCompression || cluster.disableCompression,
  };
}

export function overriddenUser(user: User, flags: ConnectionFlags): User {
  const { impersonation } = user;
  return {
    ...user,
    token: flags.token || user.token,
    username: flags.username || user.username,
    password: flags.password || user.password,
    certFile: absolute(flags.clientCertificate) || user.certFile,
    keyFile: absolute(flags.clientKey) || user.keyFile,
    impersonation: {
      ...impersonation,
      user: flags.as || impersonation.user,
      uid: flags.asUid || impersonation.uid,
      groups: flags.asGroup ?? impersonation.groups,
    },
  };
}

function absolute(file: string | undefined): string {
  return file ? path.resolve(file) : "";
}
