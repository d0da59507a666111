export interface Platform {
  /** As krew and Go name them. */
  os: string;
  arch: string;
  /** As Node and npm name them. */
  node: { os: string; cpu: string };
  /** As Bun names the pair, in its targets and its npm packages. */
  bun: string;
}

export const PLATFORMS: Platform[] = [
  { os: "linux", arch: "amd64", node: { os: "linux", cpu: "x64" }, bun: "bun-linux-x64" },
  { os: "linux", arch: "arm64", node: { os: "linux", cpu: "arm64" }, bun: "bun-linux-aarch64" },
  { os: "darwin", arch: "amd64", node: { os: "darwin", cpu: "x64" }, bun: "bun-darwin-x64" },
  { os: "darwin", arch: "arm64", node: { os: "darwin", cpu: "arm64" }, bun: "bun-darwin-aarch64" },
  { os: "windows", arch: "amd64", node: { os: "win32", cpu: "x64" }, bun: "bun-windows-x64" },
];

export const programOn = ({ os }: Platform, name: string): string => (os === "windows" ? `${name}.exe` : name);

export function thisPlatform(): Platform {
  const found = PLATFORMS.find(({ node }) => node.os === process.platform && node.cpu === process.arch);
  if (!found) throw new Error(`executables cannot be built on ${process.platform}/${process.arch}`);
  return found;
}
