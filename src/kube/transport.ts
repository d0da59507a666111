/** One call to the API server. `path` is already URL-encoded and has no query. */
export interface Request {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | undefined>;
  /** Sent as JSON. */
  body?: unknown;
  accept?: string;
  contentType?: string;
  /** The reply is no JSON, and is wanted as text. */
  asText?: boolean;
  /** We can do without the reply, so it gets one attempt of at most this long. */
  onceWithinMs?: number;
}

export interface Reply {
  status: number;
  /** The parsed JSON, or the text of an error reply that is not JSON. */
  body: unknown;
  /** The `Date` header: the server's clock, rounded down to a second. */
  serverTimeMs: number | undefined;
}

/** HTTP to one API server as one user. Any status is a `Reply`; having none is a `ConnectionError`. */
export interface Transport {
  /** A write is sent at most once, unless the server answered that it did not take it (429). */
  send(request: Request): Promise<Reply>;
  /** Hands over each line of a watch as it arrives. Resolves when the server ends it, refuses it, or on abort. */
  stream(request: Request, onEvent: (event: unknown) => void, signal: AbortSignal): Promise<Reply>;
  /** Drops every connection and pending request, so that the process can end. */
  close(): void;
}

/** No whole reply arrived. If the request was a write, it may or may not have been applied. */
export class ConnectionError extends Error {}
