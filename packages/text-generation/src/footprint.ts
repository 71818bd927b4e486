import { CACHE_BLOCK_TOKENS, openBackend, type WeightType } from "@offramp/kernels";
import { sizeOfModel } from "@offramp/models";
import { blocksFor } from "./block-pool.js";
import type { Loading } from "./worker/messages.js";

/** The memory that a model would take, over all its ranks. Sizes are in bytes. */
export interface Footprint {
  readonly weightType: WeightType;
  /** Those that its backend has. */
  readonly weightTypes: readonly WeightType[];
  readonly weightBytes: number;
  /** Of one token's keys and values. 0 if it keeps none. */
  readonly tokenBytes: number;
  readonly contextLength: number;
  /** The most tokens that its settings would ever have it keep. */
  readonly usefulTokens: number;
  /** If it would run on a GPU with memory of its own: what is free there once one process has opened it. */
  readonly gpuFreeBytes: number | undefined;
}

/** Opens the backend on this thread, and reads the model's config but none of its weights. */
export async function measureHere({ folder, backend, exits, settings }: Loading): Promise<Footprint> {
  const ops = await openBackend({ ...backend, threads: 1 });
  const { weightType, weightBytes, cacheBlockBytes, contextLength } = await sizeOfModel(folder, ops, {
    ...backend,
    exits,
  });
  const usefulBlocks = settings.maxSequences * (blocksFor(contextLength) + 1) + blocksFor(settings.prefixCacheTokens);
  return {
    ...{ weightType, weightTypes: ops.weightTypes, weightBytes, contextLength },
    tokenBytes: (cacheBlockBytes.full + cacheBlockBytes.windowed) / CACHE_BLOCK_TOKENS,
    usefulTokens: usefulBlocks * CACHE_BLOCK_TOKENS,
    gpuFreeBytes: ops.memory?.()?.free,
  };
}
