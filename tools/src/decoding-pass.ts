import type { PackedModel } from "@offramp/early-exit";
import { CACHE_BLOCK_TOKENS, type Tensor } from "@offramp/kernels";
import { consume } from "@offramp/transformer";

/** Reads `ids` from position `start` on, and gives their logits, [ids.length, vocabSize], which the caller disposes. */
export type Pass = (ids: readonly number[], start: number) => Tensor;

/** Passes over one sequence of up to `tokens` tokens, below the engine. */
export function passOver(model: PackedModel, tokens: number): Pass {
  const table = Array.from({ length: Math.ceil(tokens / CACHE_BLOCK_TOKENS) }, (_, block) => block);
  const decoder = model.openDecoder({ full: table.length, windowed: table.length });
  return (ids, start) => {
    const segments = [{ rows: ids.length, start, tables: { full: table, windowed: table } }];
    const embedded = decoder.embed({
      ids: Int32Array.from(ids),
      positions: Int32Array.from(ids, (_, at) => start + at),
    });
    return consume(decoder.advance(segments, embedded, 0, model.head.depth), (last) =>
      decoder.logits(model.head, last, false),
    );
  };
}
