/** What other features may use. */

export { standingGates } from "./gates.ts";
export type { Problem } from "./rules/problem.ts";
