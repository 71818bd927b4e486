import type { ReadOptions } from "./options.js";

/**
 * The version of the rules by which files become tokens and splits. A stored run keeps the version that it began with,
 * because other tokens would make it another run.
 */
export const DATA_RULES = 3;

/** The version with which each rule came. */
const SINCE = {
  /** A folder's own validation and test splits are held out, and the Hub's cache is read through its snapshot. */
  folderSplits: 2,
  /** A file that is named twice is read once, and so is text that lies beside its own tokens. */
  readOnce: 2,
  /** A table may be named `.txt`, have padded cells or headings over its header, and is checked for stray quotes. */
  savedTables: 2,
  /** Records that are read as plain text hold nothing else but metadata. */
  onlyMetadata: 2,
  /** Documents begin with the tokenizer's start token, and text that often spells special tokens is asked about. */
  specialTokens: 2,
  /** Copies of held-out text are not trained on. */
  noHeldOutCopies: 2,
  /** Examples have many layouts, and all of a record is accounted for. examples/first-rules.ts has what came before. */
  exampleLayouts: 2,
} as const;

export function follows({ rules = DATA_RULES }: ReadOptions, rule: keyof typeof SINCE): boolean {
  return rules >= SINCE[rule];
}
