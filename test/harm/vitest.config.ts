import { defineConfig, mergeConfig } from "vitest/config";
import nodes from "../nodes/vitest.config.ts";

/** On real nodes too, but each test waits for minutes. */
const config = mergeConfig(nodes, defineConfig({ test: { maxConcurrency: 9, testTimeout: 480_000 } }));
config.test.include = ["test/harm/*.test.ts"];
export default config;
