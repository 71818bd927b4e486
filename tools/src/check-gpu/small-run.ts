import { join } from "node:path";
import { type PretrainSettings, pretrain, type RunResult, type TrainRecord } from "@offramp/trainer";
import type { Context } from "./context.js";
import { writeCorpus } from "./corpus.js";

export const STEPS: number = 40;
export const LEXICON: number = 60;

interface Changes extends Pick<PretrainSettings, "device" | "optimizer"> {
  readonly precision?: "fp32" | "bf16" | "fp16";
  /** The step after which it is interrupted. */
  readonly until?: number;
  onStep?(): void;
}

/** Trains, or resumes, a small Llama with grouped heads and an exit, in the scratch folder `name`. */
export async function trainSmall(
  { scratch, ...context }: Context,
  name: string,
  { device = context.device, optimizer, precision, until, onStep }: Changes = {},
): Promise<RunResult & { readonly records: TrainRecord[] }> {
  const data = [writeCorpus(join(scratch, "small.jsonl"), 100, LEXICON)];
  const [records, stop] = [[] as TrainRecord[], new AbortController()];
  const result = await pretrain(
    {
      ...{ backend: "torch", device, threads: 1, data, out: join(scratch, name), cacheDir: scratch },
      // Heads of 32 numbers are wide enough for every fused attention kernel.
      model: { layers: 2, hidden: 64, heads: 2, kvHeads: 1, vocabSize: 384 },
      exits: { layers: [1] },
      training: { steps: STEPS, batchSize: 4, microBatchSize: 4, seqLength: 64, precision },
      optimizer: { lr: 0.01, ...optimizer },
      ...{ calibration: { tokens: 256, measureSeconds: 0 }, logging: { samples: 0 } },
    },
    {
      signal: stop.signal,
      onStep: (record) => {
        records.push(record);
        onStep?.();
        if (record.step === until) stop.abort();
      },
    },
  );
  return { ...result, records };
}
