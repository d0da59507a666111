/** Counted after decompression, for one reply or one event of a watch. */
const LIMIT_MIB = 128;
const NEWLINE = 0x0a;

/** Collects bytes up to the limit. */
class Pending {
  #chunks: Buffer[] = [];
  #bytes = 0;

  add(chunk: Buffer): void {
    this.#bytes += chunk.length;
    if (this.#bytes > LIMIT_MIB * 1024 * 1024) throw new Error(`the reply is larger than ${LIMIT_MIB} MiB`);
    this.#chunks.push(chunk);
  }

  take(): string {
    this.#bytes = 0;
    return Buffer.concat(this.#chunks.splice(0)).toString();
  }
}

export async function readBody(stream: AsyncIterable<Buffer>, status: number, asText = false): Promise<unknown> {
  const pending = new Pending();
  for await (const chunk of stream) pending.add(chunk);
  const text = pending.take();
  if (asText && status < 300) return text;
  try {
    return JSON.parse(text);
  } catch {
    // A gateway words its errors as it likes, but a login page must not pass for a success.
    if (status >= 300) return text;
    throw new Error("the reply is not JSON");
  }
}

export async function* readEvents(stream: AsyncIterable<Buffer>): AsyncGenerator<unknown> {
  const pending = new Pending();
  for await (const chunk of stream) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      pending.add(chunk.subarray(start, end));
      yield* parseLine(pending.take());
      start = end + 1;
    }
    pending.add(chunk.subarray(start));
  }
  yield* parseLine(pending.take());
}

function parseLine(line: string): unknown[] {
  try {
    return line.trim() ? [JSON.parse(line)] : [];
  } catch {
    throw new Error("an event of the watch is cut short or is not JSON");
  }
}
