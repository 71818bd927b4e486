import { InputError, memoryLimit } from "@offramp/base";
import { CACHE_BLOCK_TOKENS } from "@offramp/kernels";
import { KvCache } from "@offramp/transformer";
import type { DecodingModel } from "./model.js";
import { bytesOf, type EngineSettings } from "./settings.js";

/** Over all ranks. */
export function cacheBlockBytes({ ops, config, exits }: DecodingModel): number {
  const sublayers = exits.reduce((sum, exit) => sum + exit.cachedSublayers, config.layers);
  return sublayers * ops.cacheBlockFloats(config) * Float32Array.BYTES_PER_ELEMENT;
}

/** A cache whose address space is set aside now, by a pass that touches every part, so that no request can fail on it. */
function reserve({ ops, backbone, exits, head }: DecodingModel, blocks: number): KvCache {
  const cache = new KvCache(ops, blocks);
  const pass = backbone.passOver(cache, [{ rows: 1, start: 0, blocks: [0] }]);
  const state = backbone.embed(pass, Int32Array.of(0));
  backbone.run(pass, state, 0, head.depth);
  for (const exit of exits) exit.features(pass, state, state);
  return cache;
}

/** The largest cache that the settings allow and can use. */
export function createCache(
  model: DecodingModel,
  { kvMemory, maxSequences, prefixCacheTokens }: EngineSettings,
): KvCache {
  const budget = kvMemory === undefined ? memoryLimit() / 4 : bytesOf(kvMemory);
  const useful =
    maxSequences * (Math.ceil(model.config.maxPositions / CACHE_BLOCK_TOKENS) + 1) +
    Math.floor(prefixCacheTokens / CACHE_BLOCK_TOKENS);
  const blockBytes = cacheBlockBytes(model);
  const most = Math.min(Math.floor(budget / blockBytes), useful);
  if (most === 0) {
    throw new InputError(
      `kvMemory is ${budget} bytes, but this model needs ${blockBytes} for each ${CACHE_BLOCK_TOKENS} tokens. Raise it.`,
    );
  }
  for (let blocks = most; ; blocks = Math.floor(blocks / 4)) {
    try {
      return reserve(model, blocks);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      if (kvMemory === undefined && blocks >= 4 && !model.isSpread) continue;
      const megabytes = Math.ceil((blocks * blockBytes) / 1e6);
      throw new InputError(`The system would not set aside ${megabytes} MB for the KV cache. Lower kvMemory.`);
    }
  }
}
