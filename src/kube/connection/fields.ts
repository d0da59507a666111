import yaml from "js-yaml";

const MERGE_KEY = "\0merge";
let mergeKeyCount = 0;

/** kubectl reads YAML 1.1, where `yes` is true, and lets `<<` override the keys above it. */
const KUBECTL_SCHEMA = yaml.CORE_SCHEMA.extend({
  implicit: [
    new yaml.Type("!yes-or-no", {
      kind: "scalar",
      resolve: (text) => /^([yYnN]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF)$/.test(text),
      construct: (text) => /^(y|on)/i.test(text),
    }),
    // Each `<<` stays behind as a key of its own, so that `Fields` can apply it in its place.
    new yaml.Type("!merge-key", {
      kind: "scalar",
      resolve: (text) => text === "<<",
      construct: () => `${MERGE_KEY}${mergeKeyCount++}`,
    }),
  ],
});

/** A YAML mapping, read as Go reads one: an absent or null field is empty, and a wrong type is an error. */
export class Fields {
  readonly #values = new Map<string, unknown>();
  readonly #path: string;

  /** Reads the first document. Errors name a place and never quote a value, which may be a credential. */
  static parse(text: string): Fields {
    try {
      // `json` lets a repeated key override the earlier one.
      return new Fields(yaml.loadAll(text, null, { schema: KUBECTL_SCHEMA, json: true })[0], "");
    } catch (error) {
      if (!(error instanceof yaml.YAMLException)) throw error;
      // An unquoted password that starts with * or ! is taken for an alias or a tag, which the reason would repeat.
      const reason = error.reason.replace(/(?<=alias|tag)\b.*/s, "");
      throw new Error(`it is not valid YAML${error.mark ? ` at line ${error.mark.line + 1}` : ""}: ${reason}`);
    }
  }

  private constructor(value: unknown, path: string) {
    this.#path = path;
    this.#add(value ?? {});
  }

  keys(): string[] {
    return [...this.#values.keys()];
  }

  /** The field as plain data, of whatever shape. */
  data(key: string): unknown {
    const plain = (value: unknown): unknown => {
      if (Array.isArray(value)) return value.map(plain);
      if (typeof value !== "object" || value === null) return value;
      return Object.fromEntries([...new Fields(value, this.#path).#values].map(([name, item]) => [name, plain(item)]));
    };
    return plain(this.#values.get(key));
  }

  text(key: string): string {
    return this.#asText(this.#values.get(key), key);
  }

  texts(key: string): string[] {
    return this.#list(key).map((item, index) => this.#asText(item, `${key}[${index}]`));
  }

  flag(key: string): boolean {
    const value = this.#values.get(key) ?? false;
    if (typeof value !== "boolean") throw new Error(`${this.#pathOf(key)} must be true or false, without quotes`);
    return value;
  }

  has(key: string): boolean {
    return (this.#values.get(key) ?? null) !== null;
  }

  child(key: string): Fields {
    return new Fields(this.#values.get(key), this.#pathOf(key));
  }

  children(key: string): Fields[] {
    return this.#list(key).map((item, index) => new Fields(item, this.#pathOf(`${key}[${index}]`)));
  }

  #add(mapping: unknown): void {
    if (typeof mapping !== "object" || mapping === null || Array.isArray(mapping)) {
      throw new Error(`${this.#path || "its top level"} must be a mapping`);
    }
    for (const [key, value] of Object.entries(mapping)) {
      if (!key.startsWith(MERGE_KEY)) this.#values.set(key, value);
      else for (const merged of [value].flat().reverse()) this.#add(merged);
    }
  }

  #list(key: string): unknown[] {
    const value = this.#values.get(key) ?? [];
    if (!Array.isArray(value)) throw new Error(`${this.#pathOf(key)} must be a list`);
    return value;
  }

  #asText(value: unknown, key: string): string {
    const text = value ?? "";
    if (typeof text !== "string") throw new Error(`${this.#pathOf(key)} must be a string; put it in quotes`);
    return text;
  }

  #pathOf(key: string): string {
    return this.#path ? `${this.#path}.${key}` : key;
  }
}
