const CAUSES: Record<string, string> = {
  EACCES: "permission denied",
  EAI_AGAIN: "its name could not be looked up",
  ECONNREFUSED: "connection refused",
  ECONNRESET: "the connection was cut",
  EHOSTUNREACH: "no route to the host",
  EISDIR: "it is a folder",
  ENETUNREACH: "the network is unreachable",
  ENOENT: "no such file",
  ENOTFOUND: "no such host",
  EPIPE: "the connection was cut",
  EPROTO: "the TLS handshake failed",
  ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8 text; save it as UTF-8",
  ETIMEDOUT: "the connection timed out",
};

export function codeOf(error: unknown): string {
  return error instanceof Error && "code" in error ? String(error.code) : "";
}

/** Why a call to the system or a library failed, as the end of a one-line message. */
export function causeOf(error: unknown): string {
  return CAUSES[codeOf(error)] ?? oneLine((error instanceof Error && error.message) || codeOf(error) || String(error));
}

export function oneLine(text: string): string {
  return text.replace(/[\s\p{Cc}]+/gu, " ").trim();
}

export function quoted(text: string): string {
  return JSON.stringify(text);
}
