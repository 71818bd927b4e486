import type { Backend, Logits, Tensor, TensorRow } from "@offramp/kernels";
import { type CachedRows, consume, type Tokens } from "@offramp/transformer";
import type { Head, HeadInput } from "./head.js";

/** Rows whose logits exist at once. */
const LOGIT_ROWS = 32;

/**
 * A packed model with a cache of its own. Tensors are [rows, hidden] unless it says otherwise. Each call borrows its
 * arguments, but for `advance`, and the caller owns the result.
 */
export interface Decoder {
  /** The state at depth 0. */
  embed(tokens: Tokens): Tensor;
  /** Takes a state, which it consumes, from one depth to another, and adds its keys and values to the cache on the way. */
  advance(segments: readonly CachedRows[], state: Tensor, from: number, to: number): Tensor;
  /** Runs all of a head up to its norm. */
  features(head: Head, segments: readonly CachedRows[], input: HeadInput): Tensor;
  /** [rows, vocabSize] or, if `reduced` and the head has such a vocabulary, for its ids in their order. */
  logits(head: Head, features: Tensor, reduced: boolean): Tensor;
  /** As `KvCache.copy`. */
  copyCached(tables: CachedRows["tables"], from: number, to: number): void;
  /**
   * Of a pipeline. It starts a state, which it consumes, from depth `from` through the remaining layers and past `heads`, only to fill their
   * caches, and returns once at most `mostPending` such passes are under way. Later calls find the caches filled.
   */
  sendOn?(
    segments: readonly CachedRows[],
    state: Tensor,
    from: number,
    heads: readonly Head[],
    mostPending: number,
  ): void;
}

/** A head's logits for every token or, if `reduced`, as `Decoder.logits` says. */
export type HeadOutput = { readonly head: Head; readonly reduced?: boolean };

/** Lends `use` the logits of each row of features in turn. */
export function forEachLogits(
  ops: Backend,
  decoder: Decoder,
  { head, reduced = false }: HeadOutput,
  features: readonly TensorRow[],
  use: (logits: Logits, at: number) => void,
): void {
  for (let first = 0; first < features.length; first += LOGIT_ROWS) {
    const rows = features.slice(first, first + LOGIT_ROWS);
    const stacked = ops.stackRows(rows, head.layers.output.shape[1] as number);
    const tensor = consume(stacked, () => decoder.logits(head, stacked, reduced));
    for (const row of rows.keys()) use(ops.logits({ tensor, row }), first + row);
    tensor.dispose();
  }
}

export function rowsOf(tensor: Tensor): TensorRow[] {
  return Array.from({ length: tensor.shape[0] as number }, (_, row) => ({ tensor, row }));
}
