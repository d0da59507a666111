/** What other features may use. */

export { gateRequest, namesWorkloads, parseWorkloads, runGateCommand } from "./command.ts";
