/** One turn of a contender in `pnpm bench embed`. */
export interface Turn {
  /** `offramp`, `onnxruntime` or `transformers.js`. */
  readonly library: string;
  /** Our weight type, or the name that transformers.js gives an ONNX file. */
  readonly type: string;
  readonly threads: number;
  /** The texts of each call. */
  readonly calls: readonly (readonly string[])[];
  /** A peer sorts a call's texts by length, and runs this many at a time, which spares it most padding. */
  readonly group: number;
}

export interface TurnResult {
  readonly seconds: number;
  /** Of all the calls' texts, in order. */
  readonly embeddings: number[][];
}

/** Times `embed` on each call in turn. */
export async function timeCalls(
  calls: Turn["calls"],
  embed: (texts: readonly string[]) => Promise<readonly Float32Array[]>,
): Promise<TurnResult> {
  // So that the threads are awake, and the weights in the processor's cache.
  await embed(calls.flat().slice(-1));
  const vectors: Float32Array[] = [];
  const start = performance.now();
  for (const texts of calls) vectors.push(...(await embed(texts)));
  return { seconds: (performance.now() - start) / 1000, embeddings: vectors.map((vector) => Array.from(vector)) };
}
