import fs from "node:fs";
import net from "node:net";
import { BLANK_CLUSTER, BLANK_USER, type Cluster, type User } from "./entries.ts";

const ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";

export interface InClusterAccount {
  cluster: Cluster;
  user: User;
  namespace: string;
}

/** The service account of the Pod that this process runs in, if any. Unlike client-node's, it is always over TLS. */
export function inClusterAccount(folder = ACCOUNT_FOLDER): InClusterAccount | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, POD_NAMESPACE } = process.env;
  const present = (name: string) => (fs.existsSync(`${folder}/${name}`) ? `${folder}/${name}` : "");
  const tokenFile = present("token");
  if (!host || !port || !tokenFile) return undefined;

  const server = `https://${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  const namespaceFile = present("namespace");
  return {
    cluster: { ...BLANK_CLUSTER, server, caFile: present("ca.crt") },
    user: { ...BLANK_USER, tokenFile },
    namespace: POD_NAMESPACE || (namespaceFile && fs.readFileSync(namespaceFile, "utf8").trim()),
  };
}
