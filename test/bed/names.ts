import { randomInt } from "node:crypto";

// Kubernetes' own alphabet for generated names, so that ours look like the real thing.
const ALPHABET = "bcdfghjklmnpqrstvwxz2456789";

export const suffix = (length = 5): string =>
  Array.from({ length }, () => ALPHABET[randomInt(ALPHABET.length)]).join("");

/** Holders are matched to Pods and Nodes across the whole cluster, so tests that share one need their own names. */
export const unique = (stem: string): string => `${stem}-${suffix()}`;
