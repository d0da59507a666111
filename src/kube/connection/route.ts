import type http from "node:http";
import type https from "node:https";
import net from "node:net";
import tls from "node:tls";
import { bufferFromFileOrString, KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { Choice } from "./choose.ts";
import type { Credential } from "./credentials.ts";
import { causeOf, quoted } from "./messages.ts";
import { bareHost, proxyFromEnvironment } from "./proxy.ts";
import { SharedConnection } from "./shared-connection.ts";

/** Load balancers drop idle connections without a word, and a write sent into one has an unknown outcome. */
const IDLE_CONNECTION_MS = 30_000;

/** The way to the server: TLS, the proxy if any, and the connections that are kept. */
export interface Route {
  /** Made on first use, since a run that shares its connection need not load HTTP/1.1. */
  agent(): Promise<http.Agent>;
  /** For a server that is reached directly, over TLS. */
  shared?: SharedConnection;
  /** The server, and the proxy without its password, for messages. */
  description: string;
  close(): void;
}

export function serverAddress(server: string): string {
  const url = new URL(server);
  return url.origin + url.pathname.replace(/\/+$/, "");
}

/** client-node reads the certificates and picks the agent; the rest makes that agent behave like kubectl's. */
export async function openRoute(choice: Choice, keyPair: Credential["keyPair"], closed: AbortSignal): Promise<Route> {
  const { cluster, user } = choice;
  const server = serverAddress(cluster.server);
  const url = new URL(server);
  const proxyAddress = cluster.proxyUrl || proxyFromEnvironment(url, process.env);
  const proxy = proxyAddress ? new URL(proxyAddress) : undefined;
  try {
    const identity: Partial<Choice["user"]> = user.certFile || user.certData ? user : { ...keyPair };
    const trust = {
      ca: bufferFromFileOrString(cluster.caFile, cluster.caData) ?? undefined,
      cert: bufferFromFileOrString(identity.certFile, identity.certData) ?? undefined,
      key: bufferFromFileOrString(identity.keyFile, identity.keyData) ?? undefined,
      // Left unset, this would follow NODE_TLS_REJECT_UNAUTHORIZED.
      rejectUnauthorized: !cluster.skipTLSVerify && url.protocol === "https:",
      // Go accepts any certificate in the bundle as an anchor; OpenSSL must be told to accept one that is not a root.
      allowPartialTrustChain: true,
    };
    const host = bareHost(url.hostname);
    const security = url.protocol === "https:" ? securityFor(cluster.tlsServerName || host, trust) : undefined;
    const place = { host, port: Number(url.port || 443) };
    const shared = security && !proxy ? new SharedConnection(url, { ...place, ...security }) : undefined;
    const makeAgent = async () => {
      const made = await clientNodeAgent(server, proxy);
      // Set only now, because the SOCKS agent would apply its own timeout to a quiet watch as well.
      Object.assign(made.options, security, { timeout: IDLE_CONNECTION_MS });
      // Go reaches an https:// proxy with the cluster's TLS settings. The signal drops a tunnel still being opened.
      return Object.assign(made, { keepAlive: true, proxyRequestOptions: { ...trust, signal: closed } });
    };
    let agent = shared ? undefined : Promise.resolve(await makeAgent());
    return {
      agent() {
        agent ??= makeAgent();
        return agent;
      },
      shared,
      description: proxy ? `${server} through the proxy ${proxy.protocol}//${proxy.host}` : server,
      close() {
        void agent?.then((made) => made.destroy());
        shared?.giveUp();
      },
    };
  } catch (error) {
    const file = error instanceof Error && "path" in error ? `${quoted(String(error.path))}: ` : "";
    throw new Error(`cannot load the certificates for ${server}: ${file}${causeOf(error)}`);
  }
}

async function clientNodeAgent(server: string, proxy: URL | undefined): Promise<https.Agent> {
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: "cluster",
      server,
      // client-node allows http:// only with this set.
      skipTLSVerify: server.startsWith("http:"),
      // Go lets a SOCKS proxy look the host up, which is spelt socks5h here.
      proxyUrl: proxy?.href.replace(/^socks5:/, "socks5h:"),
    },
    { name: "user" },
  );
  const options: https.RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  return options.agent as https.Agent;
}

function securityFor(name: string, trust: tls.ConnectionOptions & { ca?: Buffer }): tls.ConnectionOptions {
  if (trust.ca?.includes("-----BEGIN CERTIFICATE-----") === false)
    throw new Error("the certificate authority is not PEM");
  return {
    ...trust,
    secureContext: secureContext(trust),
    // TLS has no way to ask for an IP address by name, though the certificate must still be valid for it.
    servername: net.isIP(name) ? "" : name,
    checkServerIdentity: (_, certificate) => checkName(name, certificate),
  };
}

function secureContext(options: tls.SecureContextOptions): tls.SecureContext {
  try {
    return tls.createSecureContext(options);
  } catch (error) {
    throw new Error(`the client certificate and key are not a matching PEM pair (${causeOf(error)})`);
  }
}

/** Go looks only at a certificate's alternative names, where Node would fall back on its common name. */
function checkName(name: string, certificate: tls.PeerCertificate): Error | undefined {
  return tls.checkServerIdentity(name, { ...certificate, subject: { ...certificate.subject, CN: "" } });
}
