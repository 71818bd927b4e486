import type { PackedModel } from "@offramp/early-exit";
import { CACHE_BLOCK_TOKENS } from "@offramp/kernels";
import { KvCache } from "@offramp/transformer";

/** Reads `ids` from position `start` on, and hands over each row's logits. */
export type Pass = (ids: readonly number[], start: number, use: (logits: Float32Array, row: number) => void) => void;

/** Passes over one sequence of up to `tokens` tokens, below the engine. */
export function passOver({ ops, backbone, head }: PackedModel, tokens: number): Pass {
  const blocks = Array.from({ length: Math.ceil(tokens / CACHE_BLOCK_TOKENS) }, (_, block) => block);
  const cache = new KvCache(ops, blocks.length);
  return (ids, start, use) =>
    head.forLogits(backbone.apply(cache, [{ rows: ids.length, start, blocks }], Int32Array.from(ids)), use);
}
