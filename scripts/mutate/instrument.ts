/**
 * Rewrites a source file so that it holds all its mutants at once, each behind a switch (switches.ts). So the code is
 * compiled once, however many mutants there are. Sentences are left alone: the mutants are of decisions.
 *
 * Stryker would do this, but it calls a compiler API that TypeScript 7 does not have.
 */

import { parseAst } from "vitest/node";

export interface Mutant {
  id: number;
  file: string;
  line: number;
  /** The function, the code and what it becomes. It has no line number, so that it outlasts other edits. */
  change: string;
}

/** A node of the ESTree syntax tree. */
type Syntax = { type: string; start: number; end: number } & Record<string, never>;

const BOUNDARIES = { "<": "<=", "<=": "<", ">": ">=", ">=": ">" };
const COMPARISONS = [...Object.keys(BOUNDARIES), "===", "!==", "in", "instanceof"];
const ARITHMETIC = { "+": "-", "-": "+", "*": "/", "/": "*", "+=": "-=", "-=": "+=", "||=": "=", "??=": "=" };
/** `slice` ignores a function, and so is a filter that keeps everything. */
const METHODS = { some: "every", every: "some", min: "max", max: "min", findLast: "find", filter: "slice" };
const TYPED_EXPRESSIONS = ["TSAsExpression", "TSSatisfiesExpression", "TSNonNullExpression"];
const MAX_QUOTE_LENGTH = 90;

/** Adds the file's mutants to `mutants`, where each one's id is its index. */
export function instrument(file: string, source: string, mutants: Mutant[]): string {
  return new Instrumenter(file, source, mutants).rewrite();
}

class Instrumenter {
  private readonly file: string;
  private readonly source: string;
  private readonly mutants: Mutant[];
  private readonly edits: { start: number; end: number; text: string }[] = [];

  constructor(file: string, source: string, mutants: Mutant[]) {
    this.file = file;
    this.source = source;
    this.mutants = mutants;
  }

  rewrite(): string {
    this.visit(parseAst(this.source, { lang: "ts" }) as never, [], "");
    let text = "";
    let position = 0;
    // The sort is stable, so edits at one position keep the nesting in which they were made.
    for (const edit of this.edits.sort((a, b) => a.start - b.start)) {
      text += this.source.slice(position, edit.start) + edit.text;
      position = edit.end;
    }
    return text + this.source.slice(position);
  }

  /** `ancestors` has the parent first. */
  private visit(node: Syntax, ancestors: Syntax[], outerScope: string): void {
    if (isOutOfReach(node, ancestors[0])) return;
    const scope = nameOf(node, ancestors) ?? outerScope;
    const register = (becomes: string, quoted = node) => this.register(quoted, scope, becomes);
    const openings: string[] = [];

    for (const value of forcedValues(node, ancestors)) {
      const id = register(`${value}`);
      openings.push(`(__mutants.is(${id}) ? ${value} : __mutants.differs(${id}, ${value}, `);
    }
    for (const code of this.replacements(node, ancestors[0])) {
      const id = register(code === "void 0" ? "removed" : code);
      openings.push(`(__mutants.reach(${id}) ? (${code}) : (`);
    }
    if (node.type === "BinaryExpression" && node.operator in BOUNDARIES) {
      const id = register(BOUNDARIES[node.operator]);
      const start = this.operatorStart(node);
      openings.push(`(__mutants.compare(${id}, "${node.operator}", `);
      this.edits.push({ start, end: start + (node.operator as string).length, text: "," });
    }

    this.insert(node.start, openings.join(""));
    for (const child of childrenOf(node)) this.visit(child, [node, ...ancestors], scope);
    this.swapMethod(node, ancestors[0], register);
    this.insert(node.end, "))".repeat(openings.length));
  }

  private replacements(node: Syntax, parent: Syntax | undefined): string[] {
    const { type, operator, value, left, right } = node;
    const codes: string[] = [];
    if (parent?.type === "ExpressionStatement" && (node.callee as Syntax)?.type !== "Super") codes.push("void 0");
    if (parent?.operator === "??" && type !== "Literal") codes.push("undefined");
    if (parent?.type === "SpreadElement") codes.push("[]");
    if (type === "Literal") {
      if (typeof value === "boolean" && parent.test !== node) codes.push(`${!value}`);
      if (typeof value === "number") codes.push(`${value + 1}`);
      const isWord = typeof value === "string" && /^[\w-]+$/.test(value);
      if (isWord && !COMPARISONS.includes(parent.operator)) codes.push('"mutant"');
    }
    if (operator in ARITHMETIC && left && ![left, right].some(isText)) {
      const start = this.operatorStart(node);
      const end = start + (operator as string).length;
      codes.push(this.source.slice(node.start, start) + ARITHMETIC[operator] + this.source.slice(end, node.end));
    }
    return codes;
  }

  /** By a computed name, because brackets around part of an optional chain would change its meaning. */
  private swapMethod(node: Syntax, parent: Syntax | undefined, register: (becomes: string) => number): void {
    if (node.type !== "MemberExpression" || node.computed || parent?.callee !== node) return;
    const { name, start, end } = node.property as Syntax;
    if (!Object.hasOwn(METHODS, name)) return;
    const id = register(name === "filter" ? "no filter" : METHODS[name]);
    const text = `[__mutants.reach(${id}) ? "${METHODS[name]}" : "${name}"]`;
    this.edits.push({ start: node.optional ? start : start - ".".length, end, text });
  }

  private register({ start, end }: Syntax, scope: string, becomes: string): number {
    const line = this.source.slice(0, start).split("\n").length;
    const change = `${scope}: ${quote(this.source.slice(start, end))} -> ${quote(becomes)}`;
    return this.mutants.push({ id: this.mutants.length, file: this.file, line, change }) - 1;
  }

  private operatorStart({ operator, left }: Syntax): number {
    return this.source.indexOf(operator, (left as Syntax).end);
  }

  private insert(position: number, text: string): void {
    if (text) this.edits.push({ start: position, end: position, text });
  }
}

/** Forcing one side of `&&` to false is the same mutant as forcing the whole, so each side gets only the other value. */
function forcedValues(node: Syntax, ancestors: Syntax[]): boolean[] {
  const [parent] = ancestors;
  if (isJunction(parent)) {
    const isValue = parent.right === node && !isBoolean(node) && !isTested(parent, ancestors.slice(1));
    return isValue || node.operator === parent.operator ? [] : [parent.operator === "&&"];
  }
  const isCondition = (parent?.test === node && parent.type !== "SwitchCase") || isBoolean(node);
  if (isCondition) return parent.operator === "!" ? [] : [true, false];
  return isJunction(node) && node.operator === "&&" ? [false] : [];
}

function isJunction(node: Syntax | undefined): boolean {
  return node?.type === "LogicalExpression" && node.operator !== "??";
}

function isBoolean(node: Syntax): boolean {
  if (isJunction(node)) return isBoolean(node.right);
  return node.operator === "!" || (node.type === "BinaryExpression" && COMPARISONS.includes(node.operator));
}

/** Whether the node is used for its truth, rather than for a value as in `name || "nobody"`. */
function isTested(node: Syntax, [parent, ...rest]: Syntax[]): boolean {
  if (parent.test === node || parent.operator === "!" || isBoolean(node)) return true;
  if (isJunction(parent)) return parent.left === node || isTested(parent, rest);
  return ![node.left, node.right].some(isText) && (node.right as Syntax).type !== "ObjectExpression";
}

function isText(node: Syntax): boolean {
  return node.type === "TemplateLiteral" || typeof node.value === "string";
}

/** Types, imports and the names of properties do not run. */
function isOutOfReach(node: Syntax, parent: Syntax | undefined): boolean {
  if (node.type.startsWith("TS")) return !TYPED_EXPRESSIONS.includes(node.type);
  return node.type === "ImportDeclaration" || parent?.source === node || (parent?.key === node && !parent.computed);
}

/** Of a function, a class's member, or a constant at the top of the file. */
function nameOf(node: Syntax, [, grandparent]: Syntax[]): string | undefined {
  const isTopConstant = node.type === "VariableDeclarator" && /^(Program|ExportNamed)/.test(grandparent.type);
  const isNamed = isTopConstant || /^(FunctionDeclaration|MethodDefinition|PropertyDefinition)$/.test(node.type);
  return isNamed ? ((node.id ?? node.key) as Syntax)?.name : undefined;
}

function childrenOf(node: Syntax): Syntax[] {
  const values = Object.values(node).flat() as Syntax[];
  return values.filter((value) => typeof value?.type === "string").sort((a, b) => a.start - b.start);
}

function quote(code: string): string {
  const line = code.replace(/\s+/g, " ");
  const half = MAX_QUOTE_LENGTH / 2;
  return line.length > MAX_QUOTE_LENGTH ? `${line.slice(0, half)}...${line.slice(-half)}` : line;
}
