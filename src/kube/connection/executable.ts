import fs from "node:fs";
import path from "node:path";

const IS_WINDOWS = process.platform === "win32";

export function foldersOnPath(): string[] {
  return (process.env.PATH ?? "").split(path.delimiter);
}

/** Finds a program as Go does. On Windows, `extensions` are those of PATHEXT. */
export function findExecutable(
  command: string,
  folders = foldersOnPath().filter((folder) => path.isAbsolute(folder)),
  extensions = IS_WINDOWS ? (process.env.PATHEXT || ".com;.exe;.bat;.cmd").toLowerCase().split(";") : [],
): string | undefined {
  const files = path.basename(command) === command ? folders.map((folder) => path.resolve(folder, command)) : [command];
  const asGiven = extensions.length === 0 || path.extname(command) !== "" ? [""] : [];
  const endings = [...asGiven, ...extensions.filter(Boolean)];
  return files.flatMap((file) => endings.map((ending) => file + ending)).find(canRun);
}

/** Node runs these only through a shell, and we pass nothing through one. */
export function isBatchFile(file: string): boolean {
  return IS_WINDOWS && /\.(bat|cmd)$/i.test(file);
}

function canRun(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}
