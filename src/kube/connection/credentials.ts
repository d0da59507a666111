import fs from "node:fs";
import { OpenIDConnectAuth } from "@kubernetes/client-node/dist/oidc_auth.js";
import type { Cluster, User } from "./entries.ts";
import { runExecPlugin } from "./exec-plugin.ts";
import { causeOf, quoted } from "./messages.ts";

/** The kubelet replaces a Pod's token well before it expires; reading it this often is enough to keep up. */
const TOKEN_FILE_REREAD_MS = 60_000;

export interface Credential {
  /** The value of the `Authorization` header. */
  authorization?: string;
  /** A client certificate from an exec plugin, as base64 of PEM. */
  keyPair?: { certData: string; keyData: string };
  /** By this machine's clock. */
  expiresAtMs?: number;
}

/** A user's credential, obtained once for all requests and again when it expires or the server rejects it. */
export class Credentials {
  readonly #obtain: () => Promise<Credential>;
  #held: Credential | undefined;
  #pending: Promise<Credential> | undefined;

  constructor(user: User, cluster: Cluster, closed: AbortSignal) {
    this.#obtain = () => obtain(user, cluster, closed);
  }

  async current(): Promise<Credential> {
    if (this.#held && Date.now() < (this.#held.expiresAtMs ?? Number.POSITIVE_INFINITY)) return this.#held;
    this.#pending ??= this.#obtain().finally(() => {
      this.#pending = undefined;
    });
    this.#held = await this.#pending;
    return this.#held;
  }

  reject(credential: Credential): void {
    if (this.#held === credential) this.#held = undefined;
  }
}

/** The order is kubectl's. An exec plugin comes last: even a client certificate keeps it from running. */
async function obtain(user: User, cluster: Cluster, closed: AbortSignal): Promise<Credential> {
  if (user.tokenFile) {
    return { authorization: `Bearer ${readToken(user)}`, expiresAtMs: Date.now() + TOKEN_FILE_REREAD_MS };
  }
  if (user.token) return { authorization: `Bearer ${user.token}` };
  if (user.username) {
    return { authorization: `Basic ${Buffer.from(`${user.username}:${user.password}`).toString("base64")}` };
  }
  if (user.authProvider) return oidcCredential(user.authProvider.idToken);
  if (user.exec && !user.certFile && !user.certData) {
    const { token, ...rest } = await runExecPlugin(user.exec, cluster, closed);
    return { authorization: token && `Bearer ${token}`, ...rest };
  }
  return {};
}

/** A `token` beside a `tokenFile` only stands in for a file that cannot be read. */
function readToken({ tokenFile, token }: User): string {
  try {
    const fromFile = fs.readFileSync(tokenFile, "utf8").trim();
    if (!fromFile) throw new Error("it is empty");
    return fromFile;
  } catch (error) {
    if (token) return token;
    throw new Error(`cannot read the token file ${quoted(tokenFile)}: ${causeOf(error)}`);
  }
}

/**
 * Refreshing is left to kubectl. An issuer may accept a refresh token only once, and client-node does not save the
 * next one in the kubeconfig, so refreshing here could log the user out.
 */
function oidcCredential(idToken: string): Credential {
  const expiresAtMs = oidcExpiryMs(idToken);
  if (expiresAtMs > Date.now()) return { authorization: `Bearer ${idToken}`, expiresAtMs };
  throw new Error("the kubeconfig has no valid OIDC id-token: run kubectl auth whoami to refresh it, then try again");
}

function oidcExpiryMs(idToken: string): number {
  try {
    return OpenIDConnectAuth.expirationFromToken(idToken) * 1000;
  } catch {
    return 0;
  }
}
