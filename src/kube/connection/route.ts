import type http from "node:http";
import type https from "node:https";
import net from "node:net";
import tls from "node:tls";
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import type { Choice } from "./choose.ts";
import type { Credential } from "./credentials.ts";
import { causeOf, quoted } from "./messages.ts";
import { bareHost, proxyFromEnvironment } from "./proxy.ts";
import { SharedConnection } from "./shared-connection.ts";

/** Load balancers drop idle connections without a word, and a write sent into one has an unknown outcome. */
const IDLE_CONNECTION_MS = 30_000;

/** The way to the server: TLS, the proxy if any, and the connections that are kept. */
export interface Route {
  agent: http.Agent;
  /** For a server that is reached directly, over TLS. */
  shared?: SharedConnection;
  /** The server, and the proxy without its password, for messages. */
  description: string;
}

export function serverAddress(server: string): string {
  const url = new URL(server);
  return url.origin + url.pathname.replace(/\/+$/, "");
}

/** client-node reads the certificates and picks the agent; the rest makes that agent behave like kubectl's. */
export async function openRoute(choice: Choice, keyPair: Credential["keyPair"], closed: AbortSignal): Promise<Route> {
  const { cluster } = choice;
  const server = serverAddress(cluster.server);
  const proxyAddress = cluster.proxyUrl || proxyFromEnvironment(new URL(server), process.env);
  const proxy = proxyAddress ? new URL(proxyAddress) : undefined;
  try {
    const options = await clientNodeOptions(choice, keyPair, proxy);
    const agent = options.agent as https.Agent;
    const { ca, cert, key, rejectUnauthorized } = options;
    // Go accepts any certificate in the bundle as an anchor; OpenSSL must be told to accept one that is not a root.
    const trust = { ca, rejectUnauthorized, allowPartialTrustChain: true };
    // Go reaches an https:// proxy with the cluster's TLS settings. The signal drops a tunnel still being opened.
    Object.assign(agent, { keepAlive: true, proxyRequestOptions: { ...trust, cert, key, signal: closed } });
    // Set only now, because the SOCKS agent would apply its own copy to a quiet watch as well.
    agent.options.timeout = IDLE_CONNECTION_MS;
    let shared: SharedConnection | undefined;
    if (server.startsWith("https:")) {
      if (ca && !ca.includes("-----BEGIN CERTIFICATE-----")) throw new Error("the certificate authority is not PEM");
      const url = new URL(server);
      const name = cluster.tlsServerName || bareHost(url.hostname);
      const security = {
        ...trust,
        secureContext: secureContext({ ...trust, cert, key }),
        // TLS has no way to ask for an IP address by name, though the certificate must still be valid for it.
        servername: net.isIP(name) ? "" : name,
        checkServerIdentity: (_: string, certificate: tls.PeerCertificate) => checkName(name, certificate),
      };
      Object.assign(agent.options, security);
      const place = { host: bareHost(url.hostname), port: Number(url.port || 443) };
      shared = proxy ? undefined : new SharedConnection(url, { ...place, cert, key, ...security });
    }
    return {
      agent,
      shared,
      description: proxy ? `${server} through the proxy ${proxy.protocol}//${proxy.host}` : server,
    };
  } catch (error) {
    const file = error instanceof Error && "path" in error ? `${quoted(String(error.path))}: ` : "";
    throw new Error(`cannot load the certificates for ${server}: ${file}${causeOf(error)}`);
  }
}

async function clientNodeOptions({ cluster, user }: Choice, keyPair: Credential["keyPair"], proxy: URL | undefined) {
  const server = serverAddress(cluster.server);
  const { certFile, certData, keyFile, keyData } = user;
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      ...cluster,
      name: "cluster",
      server,
      // client-node allows http:// only with this set.
      skipTLSVerify: cluster.skipTLSVerify || server.startsWith("http:"),
      // Go lets a SOCKS proxy look the host up, which is spelt socks5h here.
      proxyUrl: proxy?.href.replace(/^socks5:/, "socks5h:"),
    },
    // Always a user, even an empty one: without it client-node drops the certificate authority.
    { name: "user", ...(certFile || certData ? { certFile, certData, keyFile, keyData } : keyPair) },
  );
  // Left unset, `rejectUnauthorized` would follow NODE_TLS_REJECT_UNAUTHORIZED.
  const options: https.RequestOptions & { ca?: Buffer } = { rejectUnauthorized: true };
  await config.applyToHTTPSOptions(options);
  return options;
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
