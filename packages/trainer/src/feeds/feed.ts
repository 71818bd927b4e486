import { setImmediate } from "node:timers/promises";
import type { BatchSource, TokenStream } from "@offramp/data";
import type { HeadScores, TokenBatch } from "@offramp/early-exit";
import type { ExitScore } from "@offramp/report";
import type { Tokenizer } from "@offramp/tokenizer";
import { scoredTokensIn } from "../shard/micro-batches.js";
import type { HeldOutSequence } from "./held-out.js";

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
}

/** A rank scores about this many tokens at a time. */
export const BATCH_TOKENS: number = 2048;

/** Each has the token that follows it too. */
export function windowsIn(stream: TokenStream, sequenceLength: number): number {
  return Math.floor((stream.length - 1) / sequenceLength);
}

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

interface ScoringOptions {
  /** The UTF-8 length of the stream's text. */
  readonly bytes: number;
  readonly drafterLayer?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onBatch?: ((batch: TokenBatch, scores: readonly HeadScores[]) => Promise<void>) | undefined;
  /** Called after each batch. */
  readonly onProgress?: ((doneTokens: number) => void) | undefined;
}

/** Scores every head on the rows that have a target. */
export async function scoreBatches<Batch extends TokenBatch>(
  score: (batch: Batch) => HeadScores[] | Promise<HeadScores[]>,
  batches: Iterable<Batch>,
  { bytes, drafterLayer, signal, onBatch, onProgress }: ScoringOptions,
): Promise<ExitScore[]> {
  const totals: Map<number, { loss: number; agreeing: number }> = new Map();
  let tokens = 0;
  for (const batch of batches) {
    signal?.throwIfAborted();
    const scores = await score(batch);
    await onBatch?.(batch, scores);
    const fullChoice = scores.at(-1)?.topTokens;
    for (const { layer, losses, topTokens } of scores) {
      const total = totals.get(layer) ?? { loss: 0, agreeing: 0 };
      totals.set(layer, total);
      total.loss += losses.reduce((sum, loss) => sum + loss, 0);
      total.agreeing += topTokens.filter(
        (token, row) => token === fullChoice?.[row] && (batch.targets[row] as number) >= 0,
      ).length;
    }
    tokens += scoredTokensIn(batch);
    await setImmediate();
    onProgress?.(tokens);
  }
  return [...totals].map(([layer, { loss, agreeing }]) => ({
    layer,
    loss: loss / tokens,
    perplexity: Math.exp(loss / tokens),
    bitsPerByte: loss / Math.LN2 / bytes,
    agreement: agreeing / tokens,
    ...(layer === drafterLayer && { drafter: true }),
  }));
}
