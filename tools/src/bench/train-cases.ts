import { join } from "node:path";
import { dryRun, type PretrainSettings } from "@offramp/trainer";
import type { Contender } from "./contender.js";
import { ENDLESS, offrampRun } from "./duels.js";

export interface Case {
  readonly settings: PretrainSettings;
  readonly stepsInTurn: number;
}

export const CPU_CASES = {
  tiny: { settings: { preset: "tiny" }, stepsInTurn: 6 },
  gpt2: {
    settings: { preset: "gpt2", exits: { layers: [4] }, training: { batchSize: 4, seqLength: 256 } },
    stepsInTurn: 2,
  },
} satisfies Record<string, Case>;

/** Both sides are on the GPU at once, so each keeps to well under half of an H100's 80 GB. */
export const GPU_CASES = {
  "gpt2-124m": {
    // The vocabulary is padded to a multiple of 64, as in any tuned script: an odd width gets slow products.
    settings: {
      ...{ preset: "gpt2", model: { vocabSize: 50_304 }, exits: { layers: [] } },
      training: { batchSize: 16, microBatchSize: 16, seqLength: 1024 },
    },
    stepsInTurn: 8,
  },
  // TinyLlama's shape, with 1.1 billion parameters.
  "llama-1b": {
    settings: {
      model: {
        ...{ arch: "llama", layers: 22, hidden: 2048, heads: 32, kvHeads: 4, ffn: 5632 },
        ...{ vocabSize: 32_000, tiedEmbeddings: false },
      },
      exits: { layers: [] },
      training: { batchSize: 8, microBatchSize: 2, seqLength: 2048 },
    },
    stepsInTurn: 3,
  },
} satisfies Record<string, Case>;

export interface Shape {
  readonly model: { arch: string; kvHeads?: number } & Record<
    "layers" | "hidden" | "heads" | "ffn" | "vocabSize",
    number
  >;
  readonly exits: { layers: number[]; lossWeights: number[] };
  readonly training: { batchSize: number; seqLength: number };
}

/** Of the matrix products, forward and backward, with attention's causal half. */
export function flopsPerToken({ model, exits, training }: Shape): number {
  const { arch, layers, hidden, heads, kvHeads = heads, ffn, vocabSize } = model;
  const attention = (2 + (2 * kvHeads) / heads) * hidden * hidden + hidden * training.seqLength;
  const mlp = (arch === "llama" ? 3 : 2) * hidden * ffn;
  return 6 * (layers * (attention + mlp) + (exits.layers.length + 1) * vocabSize * hidden);
}

export interface Workplace {
  /** A file of text. */
  readonly data: string;
  /** A folder for runs and caches. */
  readonly scratch: string;
  readonly threads: number;
}

/** What train_peer.py needs to train the same model. */
export function specOf({ model, exits, training }: Shape, threads: number): Record<string, unknown> {
  const { batchSize, seqLength } = training;
  return { model, batchSize, seqLength, exits: exits.layers, lossWeights: exits.lossWeights, threads };
}

interface Prepared {
  readonly shape: Shape;
  readonly spec: Record<string, unknown>;
  /** Starts an endless run of ours, with AdamW unless the settings name an optimizer. */
  start(label: string, change?: PretrainSettings): Contender;
}

export async function prepareCase(name: string, settings: PretrainSettings, place: Workplace): Promise<Prepared> {
  const { data, scratch, threads } = place;
  const shape = (await dryRun(settings)).config as Shape;
  const { batchSize } = shape.training;
  const microBatches = batchSize / Number(settings.training?.microBatchSize ?? batchSize);
  const optimizer = { kind: settings.optimizer?.kind ?? "adamw" } as const;
  return {
    shape,
    spec: { ...specOf(shape, threads), microBatches, optimizer },
    start: (label, change) =>
      offrampRun(label, "pretrain", {
        ...{ ...settings, data: [data], out: join(scratch, name, label), cacheDir: scratch, threads },
        ...{ saving: { every: ENDLESS }, optimizer, ...change },
        training: { ...settings.training, steps: ENDLESS, ...change?.training },
      }),
  };
}
