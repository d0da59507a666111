import net from "node:net";

const LOOPBACK = ["127.0.0.0/8", "::1"];

/** The proxy that Go, and so kubectl, would take from the environment for this server. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const isTls = server.protocol === "https:";
  const variable = isTls ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = env[variable] || env[variable.toLowerCase()];
  if (!proxy) return undefined;

  const host = bareHost(server.hostname);
  const port = server.port || (isTls ? "443" : "80");
  const exceptions = [...LOOPBACK, ...(env.NO_PROXY || env.no_proxy || "").toLowerCase().split(",")];
  if (host === "localhost" || exceptions.some((exception) => covers(exception.trim(), host, port))) return undefined;

  const address = proxy.includes("://") ? proxy : `http://${proxy}`;
  if (!/^(https?|socks5h?):/i.test(address) || !URL.canParse(address)) {
    throw new Error(`${variable} must be an http://, https:// or socks5:// address`);
  }
  return address;
}

/** Without the brackets that a URL puts around an IPv6 address. */
export function bareHost(host: string): string {
  return host.replace(/^\[(.*)\]$/, "$1");
}

/** An exception is `*`, a CIDR range, or an address or domain with an optional port. */
function covers(exception: string, host: string, port: string): boolean {
  if (exception === "*") return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(exception) ?? [];
  if (network) return inRange(host, network, Number(bits));

  const [, name = exception, onlyPort] = /^(\[.*\]|[^:]*):(\d+)$/.exec(exception) ?? [];
  if (!name || (onlyPort && onlyPort !== port)) return false;
  if (net.isIP(host)) return inRange(host, bareHost(name));
  // A leading dot, or `*.`, leaves out the domain itself.
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function inRange(host: string, network: string, bits?: number): boolean {
  const version = net.isIP(host);
  const [family, allBits] = version === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  if (!version || net.isIP(network) !== version || (bits ?? 0) > allBits) return false;
  const range = new net.BlockList();
  range.addSubnet(network, bits ?? allBits, family);
  return range.check(host, family);
}
