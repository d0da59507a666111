import { dump } from "js-yaml";
import { type Platform, programOn } from "./platforms.ts";

export interface Download {
  platform: Platform;
  uri: string;
  sha256: string;
}

const HEADER = "# Written by `npm run package`, for the archives of that run. See docs/install.md.\n";

const DESCRIPTION = `Shows who holds each leader-election lock, frees one that is stuck, and
moves one to a new name, kind or namespace without two leaders.
`;

export function krewManifest(version: string, homepage: string, downloads: Download[]): string {
  const manifest = {
    apiVersion: "krew.googlecontainertools.github.com/v1alpha2",
    kind: "Plugin",
    metadata: { name: "leader" },
    spec: {
      version,
      homepage,
      shortDescription: "List, release and migrate leader-election locks",
      description: DESCRIPTION,
      platforms: downloads.map(({ platform, uri, sha256 }) => ({
        selector: { matchLabels: { os: platform.os, arch: platform.arch } },
        uri,
        sha256,
        bin: programOn(platform, "kubectl-leader"),
      })),
    },
  };
  return HEADER + dump(manifest, { lineWidth: -1 });
}
