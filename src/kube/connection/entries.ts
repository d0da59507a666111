import path from "node:path";
import { Fields } from "./fields.ts";

// The entries of a kubeconfig. An empty string means "not set", and every file name is absolute. Fields that
// client-node knows have its names, so that an entry can be handed to it.

export interface Cluster {
  server: string;
  caFile: string;
  caData: string;
  skipTLSVerify: boolean;
  tlsServerName: string;
  proxyUrl: string;
  disableCompression: boolean;
  /** What the cluster's entry has to tell an exec plugin. */
  execConfig: unknown;
}

export interface User {
  certFile: string;
  certData: string;
  keyFile: string;
  keyData: string;
  token: string;
  tokenFile: string;
  username: string;
  password: string;
  impersonation: Impersonation;
  authProvider: { name: string; idToken: string } | undefined;
  exec: ExecPlugin | undefined;
}

export interface Impersonation {
  user: string;
  uid: string;
  groups: string[];
  extra: [key: string, values: string[]][];
}

export interface ExecPlugin {
  apiVersion: string;
  command: string;
  args: string[];
  env: Record<string, string>;
  installHint: string;
  interactiveMode: string;
  provideClusterInfo: boolean;
}

export interface Context {
  cluster: string;
  user: string;
  namespace: string;
}

export const BLANK_CLUSTER = readCluster(Fields.parse(""), "");
export const BLANK_USER = readUser(Fields.parse(""), "");

export function readCluster(fields: Fields, folder: string): Cluster {
  return {
    server: fields.text("server"),
    caFile: fileIn(folder, fields.text("certificate-authority")),
    caData: fields.text("certificate-authority-data"),
    skipTLSVerify: fields.flag("insecure-skip-tls-verify"),
    tlsServerName: fields.text("tls-server-name"),
    proxyUrl: fields.text("proxy-url"),
    disableCompression: fields.flag("disable-compression"),
    execConfig: fields
      .children("extensions")
      .find((extension) => extension.text("name") === "client.authentication.k8s.io/exec")
      ?.data("extension"),
  };
}

export function readUser(fields: Fields, folder: string): User {
  const extra = fields.child("as-user-extra");
  const provider = fields.child("auth-provider");
  return {
    certFile: fileIn(folder, fields.text("client-certificate")),
    certData: fields.text("client-certificate-data"),
    keyFile: fileIn(folder, fields.text("client-key")),
    keyData: fields.text("client-key-data"),
    token: fields.text("token"),
    tokenFile: fileIn(folder, fields.text("tokenFile")),
    username: fields.text("username"),
    password: fields.text("password"),
    impersonation: {
      user: fields.text("as"),
      uid: fields.text("as-uid"),
      groups: fields.texts("as-groups"),
      extra: extra.keys().map((key) => [key, extra.texts(key)]),
    },
    authProvider: fields.has("auth-provider")
      ? { name: provider.text("name"), idToken: provider.child("config").text("id-token") }
      : undefined,
    exec: fields.has("exec") ? readExecPlugin(fields.child("exec"), folder) : undefined,
  };
}

export function readContext(fields: Fields): Context {
  return { cluster: fields.text("cluster"), user: fields.text("user"), namespace: fields.text("namespace") };
}

function readExecPlugin(fields: Fields, folder: string): ExecPlugin {
  const apiVersion = fields.text("apiVersion");
  const command = fields.text("command");
  return {
    apiVersion,
    // A bare name is looked up on the PATH instead.
    command: command.includes(path.sep) ? fileIn(folder, command) : command,
    args: fields.texts("args"),
    env: Object.fromEntries(fields.children("env").map((variable) => [variable.text("name"), variable.text("value")])),
    installHint: fields.text("installHint"),
    interactiveMode: fields.text("interactiveMode") || (apiVersion.endsWith("/v1beta1") ? "IfAvailable" : ""),
    provideClusterInfo: fields.flag("provideClusterInfo"),
  };
}

function fileIn(folder: string, file: string): string {
  return file === "" || path.isAbsolute(file) ? file : path.join(folder, file);
}
