import { defineConfig } from "vitest/config";

export default defineConfig({ test: { include: ["test/{unit,transcripts}/**/*.test.ts"] } });
