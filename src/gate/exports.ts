/** What other features may use. */

export { gateRequest, lapseOption, namesWorkloads, parseWorkloads, runGateCommand } from "./command.ts";
