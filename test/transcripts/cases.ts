/**
 * A transcript file is a list of cases. `npx vitest run test/transcripts -u` writes their output again.
 *
 *   === A title
 *   a script, in the language of script.ts
 *   ----
 *   what happens
 */

export interface Case {
  title: string;
  script: string;
  output: string;
}

export function parseCases(text: string): Case[] {
  const [before, ...blocks] = text.split(/^=== /m);
  if (before.trim()) throw new Error("a transcript file starts with `=== ` and a title");
  return blocks.map((block) => {
    const [head, output = ""] = block.split(/^----\n/m);
    const [title, ...script] = head.trimEnd().split("\n");
    return { title, script: script.join("\n"), output: output.trimEnd() };
  });
}

export function formatCases(cases: Case[]): string {
  return cases.map(({ title, script, output }) => `=== ${title}\n${script}\n----\n${output}\n`).join("\n");
}
