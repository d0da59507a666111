import { terminalWidth } from "../output/streams.ts";
import { asCommandLine } from "../output/text.ts";
import type { Advice, Remark } from "../output/words/outcome.ts";

export function scopeName(namespace: string | undefined): string {
  return namespace ? `${namespace} namespace` : "any namespace";
}

/** Words remarks for one invocation, so that a pasted command reaches the cluster that this one did. */
export class Adviser {
  private readonly connectionFlags: string[];

  constructor(connectionFlags: string[] = []) {
    this.connectionFlags = connectionFlags;
  }

  lines({ message, advice }: Remark, prefix = ""): string[] {
    return [`${prefix}${message}`, ...this.adviceLines(advice)];
  }

  /** On a narrow terminal a command gets a line of its own, where it is easier to read and to copy. */
  adviceLines(advice: Advice[]): string[] {
    const columns = terminalWidth() ?? Number.POSITIVE_INFINITY;
    return this.adviceJson(advice).flatMap(({ purpose, command }) => {
      const line = `  ${purpose}${command ? `:  ${command}` : ""}`;
      return command && line.length > columns ? [`  ${purpose}:`, `    ${command}`] : [line];
    });
  }

  json({ message, advice }: Remark) {
    return { message, advice: this.adviceJson(advice) };
  }

  adviceJson(advice: Advice[]) {
    return advice.map(({ purpose, command }) => {
      const end = command?.includes("--") ? command.indexOf("--") : command?.length;
      const argv = command
        ? ["kubectl", ...command.slice(0, end), ...this.connectionFlags, ...command.slice(end)]
        : null;
      return { purpose, command: argv && asCommandLine(argv), argv };
    });
  }
}
