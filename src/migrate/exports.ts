/** What other features may use. */

export { type MoveFlags, moveOptions, parseMoves } from "./command.ts";
export { upgradeFlags } from "./steps/options.ts";
