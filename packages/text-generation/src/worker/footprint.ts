import { CACHE_BLOCK_TOKENS, openBackend } from "@offramp/kernels";
import { sizeOfModel } from "@offramp/models";
import { blocksFor } from "../block-pool.js";
import type { Footprint } from "../facts.js";
import type { Measuring } from "./messages.js";

/** Opens the backend on this thread, and reads the model's config but none of its weights. */
export async function measureHere({ folder, backend, exits, kind, settings }: Measuring): Promise<Footprint> {
  const ops = await openBackend({ ...backend, threads: 1 });
  const { weightType, weightBytes, cacheBlockBytes, contextLength } = await sizeOfModel(folder, ops, {
    ...backend,
    kvType: settings.kvType,
    exits,
    kind,
  });
  const usefulBlocks = settings.maxSequences * (blocksFor(contextLength) + 1) + blocksFor(settings.prefixCacheTokens);
  return {
    ...{ weightType, weightTypes: ops.weightTypes, weightBytes, contextLength },
    tokenBytes: (cacheBlockBytes.full + cacheBlockBytes.windowed) / CACHE_BLOCK_TOKENS,
    usefulTokens: usefulBlocks * CACHE_BLOCK_TOKENS,
    gpuFreeBytes: ops.memory?.()?.free,
  };
}
