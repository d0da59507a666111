import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { parseArgs } from "node:util";
import project from "../package.json" with { type: "json" };
import { writeArchive } from "./package/archive.ts";
import { type Download, krewManifest } from "./package/krew-manifest.ts";
import { PLATFORMS } from "./package/platforms.ts";
import { writeUnpacked } from "./package/unpacked.ts";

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

mkdirSync(options.out, { recursive: true });
const downloads: Download[] = [];
for (const platform of PLATFORMS) {
  const pair = `${platform.os}_${platform.arch}`;
  const { executable, licences } = writeUnpacked(platform, options.out);
  const archive = `kubectl-leader_${version}_${pair}.tar.gz`;
  const sha256 = await writeArchive(join(options.out, archive), [
    { name: basename(executable), content: readFileSync(executable), mode: 0o755 },
    ...licences,
  ]);
  downloads.push({ platform, uri: `${repository}/releases/download/${version}/${archive}`, sha256 });
  console.log(`${sha256}  ${join(options.out, archive)}`);
}
writeFileSync(options.manifest, krewManifest(version, repository, downloads));
