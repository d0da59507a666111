/** Advice repeats the command that `migrate` wraps, which may hold credentials. In doubt, a value is one. */

/** Stands for a secret in advice. We refuse it as a value, so that a pasted command cannot run with it. */
export const REDACTED = "REDACTED";

const SECRET_NAME = String.raw`[\w.[\]-]{0,200}(?:pass|pwd|secret|token|key|credential|auth|cert)[\w.[\]-]{0,200}`;
const SECRET_FLAG = new RegExp(`^--?${SECRET_NAME}$`, "i");
/** A value runs to the end of the word, since we cannot know how the program splits it. */
const SECRET_IN_WORD = new RegExp(
  String.raw`((?:^|[\s,{"'=])${SECRET_NAME}(?:=|"?:\s*)|\s--?${SECRET_NAME}\s+)\S.*`,
  "is",
);
const USER_IN_URL = /(:\/\/)[^/\s]+@/g;

export function withoutSecrets(argv: string[]): string[] {
  return argv.map((word, index) => {
    if (SECRET_FLAG.test(argv[index - 1] ?? "") && !word.startsWith("--")) return REDACTED;
    return word.replace(USER_IN_URL, `$1${REDACTED}@`).replace(SECRET_IN_WORD, `$1${REDACTED}`);
  });
}
