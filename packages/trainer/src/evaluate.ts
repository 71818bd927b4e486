import { setImmediate } from "node:timers/promises";
import { defaultCacheDir, evaluationBatches, openDataset, type Progress, type TokenStream } from "@offramp/data";
import type { EarlyExitModel } from "@offramp/early-exit";
import { type BackendOptions, InputError, type Ops, openBackend } from "@offramp/kernels";
import { type LocateOptions, loadModel, locateModel } from "@offramp/models";
import type { ExitScore } from "./records/metrics.js";

const BATCH_TOKENS = 2048;
const LONGEST_DEFAULT_WINDOW = 1024;

export interface ScoringOptions {
  readonly sequenceLength: number;
  /** The UTF-8 length of the stream's text. */
  readonly bytes: number;
  readonly signal?: AbortSignal | undefined;
  /** Called after each batch. */
  readonly onProgress?: ((doneTokens: number) => void) | undefined;
}

/** Scores every head on every token of the stream but the first. */
export async function scoreStream(
  ops: Ops,
  model: EarlyExitModel,
  stream: TokenStream,
  { sequenceLength, bytes, signal, onProgress }: ScoringOptions,
): Promise<ExitScore[]> {
  const totals = model.heads.map(({ layer }) => ({ layer, loss: 0, agreeing: 0 }));
  let tokens = 0;
  const batchSize = Math.ceil(BATCH_TOKENS / sequenceLength);
  for (const batch of evaluationBatches(stream, { sequenceLength, batchSize })) {
    signal?.throwIfAborted();
    const scores = model.score(ops, batch);
    const fullChoice = scores.at(-1)?.topTokens;
    for (const [index, { losses, topTokens }] of scores.entries()) {
      const total = totals[index] as (typeof totals)[number];
      total.loss += losses.reduce((sum, loss) => sum + loss, 0);
      total.agreeing += topTokens.filter((token, row) => token === fullChoice?.[row]).length;
    }
    tokens += batch.targets.length;
    await setImmediate();
    onProgress?.(tokens);
  }
  return totals.map(({ layer, loss, agreeing }) => ({
    layer,
    loss: loss / tokens,
    perplexity: Math.exp(loss / tokens),
    bitsPerByte: loss / Math.LN2 / bytes,
    agreement: agreeing / tokens,
  }));
}

export interface EvaluateOptions extends Omit<BackendOptions, "precision">, LocateOptions {
  readonly data: readonly string[];
  readonly textField?: string | undefined;
  /** Default: the model's context, up to 1,024. */
  readonly seqLength?: number | undefined;
  readonly cacheDir?: string | undefined;
  readonly onData?: ((progress: Progress) => void) | undefined;
  readonly onProgress?: ((doneTokens: number, totalTokens: number) => void) | undefined;
}

export interface Evaluation {
  readonly documents: number;
  /** In the stream, end-of-text tokens included. All but the first are scored. */
  readonly tokens: number;
  readonly bytes: number;
  readonly weightType: "fp32";
  /** The full model is last. */
  readonly exits: ExitScore[];
}

/** Scores every exit of a run or a model folder on text, in fp32. */
export async function evaluate(source: string, options: EvaluateOptions): Promise<Evaluation> {
  const { data: paths, textField, cacheDir = defaultCacheDir(), onNotice } = options;
  const folder = await locateModel(source, options);
  const backend = await openBackend({ ...options, precision: "fp32" });
  const { model, tokenizer } = await loadModel(folder, backend);
  let stream: TokenStream | undefined;
  try {
    const { maxPositions } = model.config;
    const sequenceLength = options.seqLength ?? Math.min(maxPositions, LONGEST_DEFAULT_WINDOW);
    if (sequenceLength > maxPositions) {
      throw new InputError(`--seq-length ${sequenceLength} is more than the model's context of ${maxPositions}.`);
    }
    const dataset = await openDataset({ paths, textField, tokenizer, cacheDir, onProgress: options.onData });
    const { documents, tokens, bytes, skipped } = dataset;
    stream = dataset.stream;
    if (skipped > 0) onNotice?.(`Left out ${skipped} empty records, hidden files or runs.`);
    onNotice?.(`Scoring with the ${backend.name} backend on ${backend.device}.`);
    const onProgress = (done: number): void => options.onProgress?.(done, tokens - 1);
    const exits = await scoreStream(backend, model, stream, { sequenceLength, bytes, onProgress });
    return { documents, tokens, bytes, weightType: "fp32", exits };
  } finally {
    stream?.close();
    model.dispose();
  }
}
