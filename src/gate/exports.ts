/** What other features may use. */

export { gateRequest, lapseOption, namesWorkloads, parseWorkloads, runGateCommand } from "./command.ts";
export { lapseFlag } from "./steps/options.ts";
export { isWatch, runWatch, watchOptions } from "./watch/command.ts";
