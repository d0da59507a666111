import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile } from "./compile.ts";
import type { Platform } from "./platforms.ts";
import { BUN_VERSION } from "./tools.ts";

const BUN_NOTICE = `Bun ${BUN_VERSION} (MIT)

The executable contains the Bun runtime, unmodified. Bun links other libraries statically, among them JavaScriptCore
and WebKit (LGPL-2). Their licences, their sources and the way to relink them are listed at
https://github.com/oven-sh/bun/blob/bun-v${BUN_VERSION}/LICENSE.md
`;

/** Writes a platform's executable and its licences into a folder of `out`, where the Containerfile looks for them. */
export function writeUnpacked(platform: Platform, out: string) {
  const folder = join(out, `${platform.os}_${platform.arch}`);
  const licences = [
    { name: "LICENSE", content: readFileSync("LICENSE"), mode: 0o644 },
    { name: "THIRD-PARTY-LICENSES", content: `${readFileSync("dist/THIRD-PARTY-LICENSES")}${BUN_NOTICE}`, mode: 0o644 },
  ];
  const executable = compile(platform, folder);
  for (const { name, content } of licences) writeFileSync(join(folder, name), content);
  return { executable, licences };
}
