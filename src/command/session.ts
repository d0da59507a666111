/** From the connection flags to a cluster. */

import { type Command, Option } from "commander";
import type { Cluster } from "../kube/cluster.ts";
import { type ConnectionFlags, connect } from "../kube/connection/connect.ts";
import { clusterOver } from "../kube/http-cluster.ts";
import { ridingOutRestarts } from "../kube/restarts.ts";
import { note } from "../output/streams.ts";
import { Failure } from "../output/words/outcome.ts";
import { REDACTED } from "../runtime/steps/again.ts";
import { Adviser } from "./adviser.ts";
import { flag } from "./flags.ts";
import { parseDurationMs, parseNamespace } from "./values.ts";

/** The level from which kubectl logs its requests. */
const REQUEST_LOG_LEVEL = 6;
/** How long an interrupted run may wait for the replies that would tell it how things stand. */
const LAST_REPLIES_MS = 2000;
/** Advice keeps these flags without their values. Without them, a pasted command would act as another user. */
const SECRETS = ["token", "password"];
/** These choose neither cluster nor user, and advice names its own namespace. */
const NOT_IN_ADVICE = ["namespace", "request-timeout", "disable-compression", "v"];

export interface Session {
  cluster: Cluster;
  namespace: string;
}

export function connectionOptions(): Option[] {
  return [
    flag("-n, --namespace <name>", "the namespace to work in", (text) => text && parseNamespace(text)),
    flag("--context <name>", "the kubeconfig context to use", String),
    flag("--kubeconfig <file>", "the kubeconfig file to use", String),
    flag("--cluster <name>", "the kubeconfig cluster to use", String),
    flag("--user <name>", "the kubeconfig user to use", String),
    flag("-s, --server <url>", "the address of the API server", parseServer),
    flag("--token <token>", "a bearer token", parseSecret),
    flag("--username <name>", "the name for basic authentication", String),
    flag("--password <password>", "the password for basic authentication", parseSecret),
    flag("--client-certificate <file>", "a client certificate", String),
    flag("--client-key <file>", "the client certificate's key", String),
    flag("--as <user>", "the user or service account to impersonate", String),
    flag<string[]>("--as-group <group>", "a group to impersonate; repeatable", (text, all = []) => [...all, text]),
    flag("--as-uid <uid>", "the UID to impersonate", String),
    flag("--certificate-authority <file>", "the authority that signed the server's certificate", String),
    flag("--tls-server-name <name>", "the name to expect in the server's certificate", String),
    new Option("--insecure-skip-tls-verify", "do not check the server's certificate"),
    flag("--request-timeout <duration>", "how long to wait for one reply; 0 keeps the usual 15s", parseRequestTimeout),
    new Option("--disable-compression", "ask for uncompressed replies"),
    flag("-v, --v <level>", `from ${REQUEST_LOG_LEVEL}, log each request on stderr, without credentials`, parseLevel),
  ];
}

/** A run that writes gives its `interrupt`, and keeps a connection for each request, so that no lock waits for another. */
export async function openSession(command: Command, interrupt?: AbortSignal): Promise<Session> {
  const { v = 0, ...flags } = command.optsWithGlobals<ConnectionFlags & { v?: number }>();
  const { transport, namespace } = await connect(flags, v >= REQUEST_LOG_LEVEL ? note : undefined, !interrupt);
  interrupt?.addEventListener("abort", () => setTimeout(() => transport.close(), LAST_REPLIES_MS));
  return { cluster: clusterOver(ridingOutRestarts(transport)), namespace };
}

export function adviserFor(command: Command): Adviser {
  const given = command.optsWithGlobals<Record<string, string | string[] | true | undefined>>();
  const carried = connectionOptions().filter((option) => !NOT_IN_ADVICE.includes(option.name()));
  return new Adviser(
    carried.flatMap((option) => {
      const name = option.name();
      const values = [given[option.attributeName()] || []].flat();
      return values.map((value) =>
        value === true ? `--${name}` : `--${name}=${SECRETS.includes(name) ? REDACTED : value}`,
      );
    }),
  );
}

/** Refused here, so that advice can repeat the address. */
function parseServer(text: string): string {
  if (/^([^/]*\/\/)?[^/]*@/.test(text))
    throw new Failure("it must not hold credentials; use --username and --password");
  return text.replace(/[?#].*/s, "");
}

function parseSecret(text: string): string {
  if (text === REDACTED) throw new Failure(`put the real value in place of ${REDACTED}`);
  return text;
}

/** Unlike kubectl's other durations, this one may be a bare number of seconds. */
function parseRequestTimeout(text: string): number {
  return parseDurationMs(/^\d+$/.test(text) ? `${text}s` : text);
}

function parseLevel(text: string): number {
  if (!/^\d+$/.test(text)) throw new Failure(`it must be a number, like -v=${REQUEST_LOG_LEVEL}`);
  return Number(text);
}
