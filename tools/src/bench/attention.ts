// One token's attention at the end of a long context, with each type of cache, against the memory's bandwidth.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  type Backend,
  CACHE_BLOCK_TOKENS,
  type CacheType,
  type Heads,
  type LayerCache,
  openBackend,
  randomKey,
  randomNormal,
} from "@offramp/kernels";
import { formatTable } from "@offramp/terminal";
import { compileTool } from "./compile.js";
import { Contender } from "./contender.js";
import type { Bandwidth } from "./decode/protocol.js";
import { interleave } from "./interleave.js";
import type { BenchOptions } from "./options.js";
import { formatRange, median, ratiosOf } from "./statistics.js";

const TOKENS = 8000;
const BLOCKS = TOKENS / CACHE_BLOCK_TOKENS;
/** Each case has as many layers as fill this. A turn reads them once, after the other turns have emptied the processor's caches. */
const CACHE_BYTES = 100e6;
const TYPES: readonly CacheType[] = ["fp16", "int8"];
const SHAPES: Readonly<Record<string, Heads>> = {
  "SmolLM2-360M": { heads: 15, kvHeads: 5, headSize: 64 },
  "SmolLM2-1.7B": { heads: 32, kvHeads: 32, headSize: 64 },
};

/** Fills some layers' caches. Gives a function that attends in all of them, and says how many bytes it read in a second. */
function prepare(ops: Backend, heads: Heads, type: CacheType): () => number {
  const layerBytes = BLOCKS * ops.cacheBlockBytes(heads, type);
  const caches = Array.from({ length: Math.ceil(CACHE_BYTES / layerBytes) }, () => ops.cache(heads, BLOCKS, type));
  const blocks = Array.from({ length: BLOCKS }, (_, block) => block);
  const width = (heads.heads + 2 * heads.kvHeads) * heads.headSize;
  const values = randomNormal(randomKey(0, "attention"), 1, CACHE_BLOCK_TOKENS * width, 1);
  const attend = (layers: readonly LayerCache[], start: number, rows: number, window?: number): void => {
    const plan = ops.planAttention([{ rows, start, blocks }]);
    for (const cache of layers) {
      const qkv = ops.tensor(values.subarray(0, rows * width), [rows, width]);
      plan.attend(qkv, cache, { heads, window }, undefined).dispose();
    }
    plan.dispose();
  };
  // With a window of 1, filling reads nothing.
  for (const block of blocks) attend(caches, block * CACHE_BLOCK_TOKENS, CACHE_BLOCK_TOKENS, 1);
  return () => {
    const start = performance.now();
    attend(caches, TOKENS - 1, 1);
    return (1000 * caches.length * layerBytes) / (performance.now() - start);
  };
}

export async function benchAttention({ threads, rounds }: BenchOptions): Promise<void> {
  const ops = await openBackend({ backend: "native", threads });
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  let memory: Contender | undefined;
  try {
    const meter = new Contender("The bandwidth meter", [await compileTool("memory_bandwidth", scratch), `${threads}`]);
    memory = meter;
    await meter.read();
    const cases = Object.entries(SHAPES).flatMap(([name, heads]) => TYPES.map((type) => ({ name, heads, type })));
    const readers = cases.map(({ heads, type }) => prepare(ops, heads, type));
    const plain = async (): Promise<number> => (await meter.ask<Bandwidth>({})).bytesPerSecond;
    const [available = [], ...rates] = await interleave([plain, ...readers], rounds, async (read) => read());
    const rows = cases.map(({ name, heads, type }, at) => {
      const own = rates[at] as number[];
      const [rate, shares] = [median(own), ratiosOf(own, available)];
      const milliseconds = (1000 * BLOCKS * ops.cacheBlockBytes(heads, type)) / rate;
      const figures = [milliseconds.toFixed(2), (rate / 1e9).toFixed(1), median(shares).toFixed(2)];
      return [name, type, ...figures, formatRange(shares)];
    });
    console.log(
      `At ${TOKENS} tokens, on ${ops.device}. The memory gives ${(median(available) / 1e9).toFixed(1)} GB/s.`,
    );
    console.log(formatTable(["heads of", "cache", "ms a layer", "GB/s", "share of the bandwidth", "range"], rows));
  } finally {
    await memory?.close();
    await rm(scratch, { recursive: true, force: true });
  }
}
