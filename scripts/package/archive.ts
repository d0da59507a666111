import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { createGzip } from "node:zlib";
import { pack } from "tar-stream";

export interface Entry {
  name: string;
  content: Buffer | string;
  mode: number;
}

/** Where a gzip header names the system that wrote it, and the value for Unix. */
const GZIP_SYSTEM = { offset: 9, unix: 3 };

/** Writes a .tar.gz that says nothing of when, where or by whom it was made, and returns its SHA-256. */
export async function writeArchive(path: string, entries: Entry[]): Promise<string> {
  const tar = pack();
  for (const { name, content, mode } of entries) tar.entry({ name, mode, mtime: new Date(0), uid: 0, gid: 0 }, content);
  tar.finalize();
  const bytes = await buffer(tar.pipe(createGzip()));
  bytes[GZIP_SYSTEM.offset] = GZIP_SYSTEM.unix;
  await writeFile(path, bytes);
  return createHash("sha256").update(bytes).digest("hex");
}
