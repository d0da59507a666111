import type { Reporter, TestCase, TestModule } from "vitest/node";

declare module "vitest" {
  interface TaskMeta {
    /** By the judge. */
    twoLeadersSeconds?: number;
    isRefused?: boolean;
  }
}

function cellOf(test: TestCase | undefined): string {
  const state = test?.result().state;
  if (state !== "passed") return state === "failed" ? "FAILED" : "-";
  const { twoLeadersSeconds, isRefused } = test?.meta() ?? {};
  if (twoLeadersSeconds !== 0) return "Two leaders";
  return isRefused ? "Refused" : "0 s";
}

/** Prints the matrix: a row for each suite of matrix.test.ts, and a column for each of its tests. */
export class MatrixReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]): void {
    const matrix = modules.find(({ moduleId }) => moduleId.endsWith("/matrix.test.ts"));
    const suites = [...(matrix?.children.suites() ?? [])].map(({ name, children }) => ({
      name,
      tests: [...children.allTests()],
    }));
    const header = ["Time with two leaders", ...(suites[0]?.tests.map(({ name }) => name) ?? [])];
    const rows = [header, ...suites.map(({ name, tests }) => [name, ...tests.map(cellOf)])];
    const widths = header.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
    const line = (row: string[]) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd();
    if (suites.length > 0)
      console.log(`${rows.map(line).join("\n")}\n\ndocs/limits.md explains the cells that are not 0 s.\n`);
  }
}
