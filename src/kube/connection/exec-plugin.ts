import { spawn } from "node:child_process";
import { isatty } from "node:tty";
import { bufferFromFileOrString } from "@kubernetes/client-node/dist/config.js";
import type { Cluster, ExecPlugin } from "./entries.ts";
import { findExecutable, isBatchFile } from "./executable.ts";
import { Fields } from "./fields.ts";
import { checkPluginPolicy } from "./kuberc.ts";
import { causeOf, oneLine, quoted } from "./messages.ts";

/** Long enough for a person to log in with a browser. */
const TIME_LIMIT_MINUTES = 5;
const OUTPUT_LIMIT_BYTES = 1024 * 1024;

export interface ExecStatus {
  token?: string;
  keyPair?: { certData: string; keyData: string };
  expiresAtMs?: number;
}

/** Asks a credential plugin. client-node's runner gives it no KUBERNETES_EXEC_INFO, terminal or stderr. */
export async function runExecPlugin(plugin: ExecPlugin, cluster: Cluster, closed: AbortSignal): Promise<ExecStatus> {
  try {
    const interactive = plugin.interactiveMode !== "Never" && isatty(0);
    if (plugin.interactiveMode === "Always" && !interactive) throw new Error("it needs a terminal on standard input");
    const spec = { interactive, cluster: plugin.provideClusterInfo ? clusterInfo(cluster) : undefined };
    const info = JSON.stringify({ kind: "ExecCredential", apiVersion: plugin.apiVersion, spec });
    return readStatus(await run(plugin, info, interactive, closed), plugin.apiVersion);
  } catch (error) {
    throw new Error(`cannot get credentials from the exec plugin ${quoted(plugin.command)}: ${causeOf(error)}`);
  }
}

function clusterInfo(cluster: Cluster): object {
  return {
    server: cluster.server,
    "tls-server-name": cluster.tlsServerName || undefined,
    "insecure-skip-tls-verify": cluster.skipTLSVerify || undefined,
    "certificate-authority-data": bufferFromFileOrString(cluster.caFile, cluster.caData)?.toString("base64"),
    "proxy-url": cluster.proxyUrl || undefined,
    "disable-compression": cluster.disableCompression || undefined,
    config: cluster.execConfig ?? null,
  };
}

/** Uses our own PATH, as kubectl does. `spawn` would use the plugin's, and on Windows the working folder too. */
function locate({ command, installHint }: ExecPlugin): string {
  const found = findExecutable(command);
  if (!found) throw new Error(`no such executable${installHint ? `. ${oneLine(installHint)}` : ""}`);
  checkPluginPolicy(found);
  if (isBatchFile(found)) throw new Error("it is a batch file: have the kubeconfig run it with cmd.exe /c");
  return found;
}

function run(plugin: ExecPlugin, info: string, interactive: boolean, closed: AbortSignal): Promise<string> {
  const child = spawn(locate(plugin), plugin.args, {
    argv0: plugin.command,
    env: { ...process.env, ...plugin.env, KUBERNETES_EXEC_INFO: info },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    signal: closed,
  });
  let timer: NodeJS.Timeout;
  return new Promise<string>((resolve, reject) => {
    const fail = (cause: string) => reject(new Error(cause));
    timer = setTimeout(fail, TIME_LIMIT_MINUTES * 60_000, `it did not finish in ${TIME_LIMIT_MINUTES} minutes`);
    let output = "";
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      output += text;
      if (output.length > OUTPUT_LIMIT_BYTES) fail("it printed more than 1 MiB");
    });
    child.on("error", reject);
    child.on("close", (code, signal) => {
      if (code === 0) resolve(output);
      else fail(signal ? `it was ended by ${signal}` : `it exited with code ${code}`);
    });
  }).finally(() => {
    clearTimeout(timer);
    child.stdout.destroy();
    child.kill("SIGKILL");
  });
}

function readStatus(output: string, apiVersion: string): ExecStatus {
  const reply = parseOutput(output);
  if (reply.text("kind") !== "ExecCredential" || reply.text("apiVersion") !== apiVersion) {
    throw new Error(`it did not print an ExecCredential of ${apiVersion}`);
  }
  const status = reply.child("status");
  const token = status.text("token");
  const certData = Buffer.from(status.text("clientCertificateData")).toString("base64");
  const keyData = Buffer.from(status.text("clientKeyData")).toString("base64");
  const expiry = status.text("expirationTimestamp");
  if (!certData !== !keyData) throw new Error("it gave only one of a certificate and its key");
  if (!token && !certData) throw new Error("it gave neither a token nor a certificate");
  if (expiry && Number.isNaN(Date.parse(expiry))) throw new Error("its expirationTimestamp is not a time");
  return {
    token: token || undefined,
    keyPair: certData ? { certData, keyData } : undefined,
    expiresAtMs: expiry ? Date.parse(expiry) : undefined,
  };
}

function parseOutput(output: string): Fields {
  try {
    return Fields.parse(output);
  } catch {
    throw new Error("what it printed is not an ExecCredential");
  }
}
