import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { parseArgs } from "node:util";
import project from "../package.json" with { type: "json" };
import { writeArchive } from "./package/archive.ts";
import { compile } from "./package/compile.ts";
import { type Download, krewManifest } from "./package/krew-manifest.ts";
import { PLATFORMS } from "./package/platforms.ts";
import { BUN_VERSION } from "./package/tools.ts";

const BUN_NOTICE = `Bun ${BUN_VERSION} (MIT)

The executable contains the Bun runtime, unmodified. Bun links other libraries statically, among them JavaScriptCore
and WebKit (LGPL-2). Their licences, their sources and the way to relink them are listed at
https://github.com/oven-sh/bun/blob/bun-v${BUN_VERSION}/LICENSE.md
`;

const { values: options } = parseArgs({
  options: {
    // A reserved name: the project has no address of its own. The release workflow passes its repository's.
    repository: { type: "string", default: "https://example.com/kubectl-leader" },
    out: { type: "string", default: "dist" },
    manifest: { type: "string", default: "krew-manifest.yaml" },
  },
});
const repository = new URL(options.repository).href.replace(/\/$/, "");
const version = `v${project.version}`;
const licences = [
  { name: "LICENSE", content: readFileSync("LICENSE"), mode: 0o644 },
  { name: "THIRD-PARTY-LICENSES", content: `${readFileSync("dist/THIRD-PARTY-LICENSES")}${BUN_NOTICE}`, mode: 0o644 },
];

mkdirSync(options.out, { recursive: true });
const downloads: Download[] = [];
for (const platform of PLATFORMS) {
  const pair = `${platform.os}_${platform.arch}`;
  const executable = compile(platform, join(options.out, pair));
  // Unpacked too, for the Containerfile.
  for (const { name, content } of licences) writeFileSync(join(options.out, pair, name), content);
  const archive = `kubectl-leader_${version}_${pair}.tar.gz`;
  const sha256 = await writeArchive(join(options.out, archive), [
    { name: basename(executable), content: readFileSync(executable), mode: 0o755 },
    ...licences,
  ]);
  downloads.push({ platform, uri: `${repository}/releases/download/${version}/${archive}`, sha256 });
  console.log(`${sha256}  ${join(options.out, archive)}`);
}
writeFileSync(options.manifest, krewManifest(version, repository, downloads));
