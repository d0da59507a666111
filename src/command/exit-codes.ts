import type { Status } from "../output/words/outcome.ts";

export const EXIT = { done: 0, error: 1, refused: 3, unfinished: 4, problems: 5 } as const;

export const EXIT_OF: Record<Status, number> = {
  released: EXIT.done,
  reserved: EXIT.done,
  migrated: EXIT.done,
  aborted: EXIT.done,
  unsealed: EXIT.done,
  pruned: EXIT.done,
  unchanged: EXIT.done,
  "dry-run": EXIT.done,
  failed: EXIT.error,
  "went-back": EXIT.error,
  refused: EXIT.refused,
  unfinished: EXIT.unfinished,
};
