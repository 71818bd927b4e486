import type { BatchSource } from "@offramp/data";
import type { TokenBatch } from "@offramp/early-exit";
import type { Tokenizer } from "@offramp/tokenizer";
import type { HeldOutSequence } from "../assessment/held-out.js";

/** Data to score, which is the same each time. */
export interface HeldOutSet {
  /** Each batch is about `shares` times as large as one rank likes. */
  batches(shares: number): Iterable<TokenBatch>;
  /** The UTF-8 length of the text that is scored. */
  readonly bytes: number;
}

/** What a run learns from, whatever its objective. */
export interface Feed extends BatchSource {
  readonly tokenizer: Tokenizer;
  /** Of all that decides its samples, apart from the settings. */
  readonly hash: string;
  /** For the run's facts. */
  readonly description: string;
  /** The longest that a sequence can be. */
  readonly sequenceLength: number;
  readonly validation: HeldOutSet;
  /** If there is a test split. It is read only when asked for. */
  readonly test: { readonly hash: string; open(): HeldOutSet } | undefined;
  /** To calibrate on: about `maxTokens` predictions, or as many as there are. */
  heldOut(maxTokens: number): HeldOutSequence[];
  close(): void;
}

/** A rank scores about this many tokens at a time. */
export const BATCH_TOKENS: number = 2048;

/** The length of the scored text, without any end-of-text token. */
export function bytesScoredIn(
  batches: Iterable<TokenBatch>,
  tokenizer: Tokenizer,
  ends: ReadonlySet<number | undefined>,
): number {
  let bytes = 0;
  for (const { targets } of batches)
    for (const id of targets) if (id >= 0 && !ends.has(id)) bytes += tokenizer.byteLength(id);
  return bytes;
}
