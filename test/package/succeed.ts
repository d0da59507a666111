import { expect } from "vitest";
import { Process, type ProcessOptions } from "../bed/process.ts";

const TIMEOUT_MS = 15 * 60_000;

/** Runs a program that must succeed, by default in the developer's environment, and returns its standard output. */
export async function succeed(argv: string[], options: ProcessOptions = {}): Promise<string> {
  const run = new Process(argv, { env: process.env, ...options });
  run.closeInput();
  const { code, stdout, stderr } = await run.finished(TIMEOUT_MS);
  expect(code, `$ ${run.command}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}
