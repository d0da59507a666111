/**
 * One HTTP/2 connection for the reads of a short command, which saves a handshake for each. It is only a shortcut: after
 * any trouble it is given up, and every request has a connection of its own again.
 */

import http2 from "node:http2";
import tls from "node:tls";
import type { Request } from "../transport.ts";
import type { Headers } from "./headers.ts";

/** The default of 64 KB would cost a round trip for each such part of a list. */
const WINDOW_BYTES = 2 ** 24;

export class SharedConnection {
  readonly #server: URL;
  readonly #options: tls.ConnectionOptions;
  #session: Promise<http2.ClientHttp2Session | undefined> | undefined;
  #close = () => {};

  constructor(server: URL, options: tls.ConnectionOptions) {
    this.#server = server;
    this.#options = options;
  }

  /** Undefined if the server has no HTTP/2, or the request should go by itself. */
  async sessionFor(
    { method, query, asText }: Request,
    headers: Headers,
  ): Promise<http2.ClientHttp2Session | undefined> {
    // The runtimes differ in how they encode any other header, and that could name another user.
    const isPlain = Object.values(headers).every((value) => typeof value === "string" && /^[ -~]*$/.test(value));
    if (method !== "GET" || query?.watch || asText || !isPlain) return undefined;
    this.#session ??= this.#open();
    const session = await this.#session;
    return session?.closed || session?.destroyed ? undefined : session;
  }

  giveUp(): void {
    this.#session = Promise.resolve(undefined);
    this.#close();
  }

  #open(): Promise<http2.ClientHttp2Session | undefined> {
    return new Promise((resolve) => {
      const socket = tls.connect({ ...this.#options, ALPNProtocols: ["h2", "http/1.1"] });
      let session: http2.ClientHttp2Session | undefined;
      this.#close = () => {
        resolve(undefined);
        session?.destroy();
        socket.destroy();
      };
      const giveUp = () => this.giveUp();
      socket.on("error", giveUp).on("close", giveUp);
      socket.once("secureConnect", () => {
        if (socket.alpnProtocol !== "h2") return giveUp();
        const settings = { initialWindowSize: WINDOW_BYTES, enablePush: false };
        session = http2.connect(this.#server.origin, { createConnection: () => socket.setNoDelay(), settings });
        session.on("error", giveUp).once("connect", (opened) => opened.setLocalWindowSize(WINDOW_BYTES));
        resolve(session);
      });
    });
  }
}
