import assert from "node:assert/strict";
import { join } from "node:path";
import { type PretrainSettings, pretrain, type RunResult, type TrainRecord } from "@offramp/trainer";
import type { Context } from "./context.js";
import { writeCorpus } from "./corpus.js";

export const STEPS: number = 40;
export const LEXICON: number = 60;

interface Changes extends Pick<PretrainSettings, "device" | "optimizer" | "parallel"> {
  readonly precision?: "fp32" | "bf16" | "fp16";
  /** The step after which it is interrupted. */
  readonly until?: number;
  onStep?(): void;
}

/** Trains, or resumes, a small Llama with grouped heads and an exit, in the scratch folder `name`. */
export async function trainSmall(
  { scratch, ...context }: Context,
  name: string,
  { device = context.device, optimizer, parallel, precision, until, onStep }: Changes = {},
): Promise<RunResult & { readonly records: TrainRecord[] }> {
  const data = [writeCorpus(join(scratch, "small.jsonl"), 100, LEXICON)];
  const [records, stop] = [[] as TrainRecord[], new AbortController()];
  const result = await pretrain(
    {
      ...{ backend: "torch", device, parallel, threads: 1, data, out: join(scratch, name), cacheDir: scratch },
      model: { layers: 2, hidden: 64, heads: 4, kvHeads: 2, vocabSize: 384 },
      exits: { layers: [1] },
      training: { steps: STEPS, batchSize: 4, microBatchSize: 2, seqLength: 64, precision },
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

/** Prints how far `ours` are from the same steps of `others`, and throws if that is over `limit`. */
export function compareLosses(
  what: string,
  ours: readonly TrainRecord[],
  others: readonly TrainRecord[],
  limit: number,
): void {
  const pairs = ours.map(({ step, loss }) => [loss, others.find((other) => other.step === step)?.loss ?? Number.NaN]);
  const gap = Math.max(...pairs.map(([one = 0, other = 0]) => Math.abs(one - other)));
  console.log(
    `${what}: ${gap === 0 ? "the same losses, to the bit" : `losses differ by up to ${gap.toPrecision(2)}`}.`,
  );
  assert.ok(ours.length > 0 && gap <= limit, `that is more than ${limit}`);
}
