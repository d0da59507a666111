/** What other features may use. */

export { type StandingGates, standingGates } from "./gates.ts";
