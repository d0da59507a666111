/** Takes the place of "vitest" in the bundle. It collects the unit tests, so that a worker can run any one of them. */

type Body = (...args: unknown[]) => unknown;

export const expect = globalThis.__expect;
export const unitTests: { name: string; run(): Promise<void> }[] = [];

let file = { name: "", before: [] as Body[], after: [] as Body[] };

const environment = { ...process.env };
const stubbed = new Set<string>();

/** As much of it as the unit tests use. The real one works only under vitest. */
export const vi = {
  stubEnv(name: string, value: string): void {
    stubbed.add(name);
    process.env[name] = value;
  },
  unstubAllEnvs(): void {
    for (const name of stubbed) {
      if (name in environment) process.env[name] = environment[name];
      else delete process.env[name];
    }
  },
};

export function beginFile(name: string): void {
  file = { name, before: [], after: [] };
}

export function beforeEach(hook: Body): void {
  file.before.push(hook);
}

export function afterEach(hook: Body): void {
  file.after.push(hook);
}

/** Options may come before the body, or a timeout after it. */
function bodyAmong(args: unknown[]): Body {
  return args.find((arg) => typeof arg === "function") as Body;
}

function withTables(define: (title: string, ...args: unknown[]) => void) {
  const table =
    (spreads: boolean) =>
    (rows: unknown[]) =>
    (title: string, ...args: unknown[]) => {
      for (const [index, row] of rows.entries()) {
        define(`${title} (row ${index + 1})`, () => bodyAmong(args)(...(spreads && Array.isArray(row) ? row : [row])));
      }
    };
  return Object.assign(define, { for: table(false), each: table(true) });
}

export const describe = withTables((_, ...args) => void bodyAmong(args)());

export const test = withTables((title, ...args) => {
  const { name, before, after } = file;
  const run = async () => {
    try {
      for (const hook of before) await hook();
      await bodyAmong(args)();
    } finally {
      for (const hook of after) await hook();
    }
  };
  unitTests.push({ name: `${name}: ${title}`, run });
});
