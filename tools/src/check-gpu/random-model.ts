import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { EarlyExitModel } from "@offramp/early-exit";
import { randomKey, randomNormal } from "@offramp/kernels";
import { describeModel, storedTensorsOf, writeBackboneShard } from "@offramp/models";
import { loadTokenizer, type Tokenizer, trainTokenizer } from "@offramp/tokenizer";
import type { Parameter, TransformerConfig } from "@offramp/transformer";

/** A prime, so that no two rows of a matrix begin at the same place in the pool. */
const POOL_SIZE = 1_000_003;

/** It has a token for each row of the embedding, so that neither side has logits to leave out. */
async function tokenizerOf(folder: string, vocabSize: number): Promise<Tokenizer> {
  const bytes = await trainTokenizer(["bytes"], { vocabSize: 257 });
  await bytes.save(folder);
  const path = join(folder, "tokenizer.json");
  const definition = JSON.parse(await readFile(path, "utf8"));
  for (let id = bytes.vocabSize; id < vocabSize; id++) definition.model.vocab[`token${id}`] = id;
  await writeFile(path, JSON.stringify(definition));
  return loadTokenizer(folder);
}

/** Writes a model folder for timing. Its matrices repeat one pool of normal numbers, since drawing a billion is slow. */
export async function writeRandomModel(folder: string, config: TransformerConfig): Promise<void> {
  const model = new EarlyExitModel(config);
  const pool = randomNormal(randomKey(0, "pool"), 1, POOL_SIZE, 0.02);
  const valuesOf = (parameter: Parameter): Float32Array => {
    const values = new Float32Array(parameter.whole.size);
    if (parameter.shape.length === 1) parameter.initialRows(0, values, 0);
    else {
      let from = randomKey(0, parameter.name)[0] % POOL_SIZE;
      for (let at = 0; at < values.length; at += POOL_SIZE - from, from = 0)
        values.set(pool.subarray(from, from + values.length - at), at);
    }
    return values;
  };
  await mkdir(folder);
  await describeModel(folder, config, await tokenizerOf(folder, config.vocabSize));
  const tensors = model.parameters.flatMap((parameter) => storedTensorsOf(model, parameter, () => valuesOf(parameter)));
  await writeBackboneShard(folder, { index: 0, count: 1 }, tensors);
}
