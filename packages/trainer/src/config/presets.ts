import type { ParsedSettings } from "./schema.js";

interface Preset {
  readonly model: { arch: "llama" | "gpt2" } & Record<
    "layers" | "hidden" | "heads" | "vocabSize" | "maxPositions",
    number
  >;
  /** Dropped with `--arch gpt2`, or with another number of heads. */
  readonly llama?: { readonly kvHeads: number; readonly rotaryBase: number };
  readonly training: { readonly seqLength: number; readonly batchSize: number; readonly steps: number };
}

/** The MLP's width, the exits and the learning rate follow from these. */
export const PRESETS: Readonly<Record<ParsedSettings["preset"], Preset>> = {
  tiny: {
    model: { arch: "llama", layers: 6, hidden: 256, heads: 4, vocabSize: 4096, maxPositions: 128 },
    training: { seqLength: 128, batchSize: 16, steps: 600 },
  },
  gpt2: {
    model: { arch: "gpt2", layers: 12, hidden: 768, heads: 12, vocabSize: 50_257, maxPositions: 1024 },
    training: { seqLength: 1024, batchSize: 16, steps: 10_000 },
  },
  "smollm2-135m": {
    model: { arch: "llama", layers: 30, hidden: 576, heads: 9, vocabSize: 49_152, maxPositions: 8192 },
    llama: { kvHeads: 3, rotaryBase: 100_000 },
    training: { seqLength: 1024, batchSize: 16, steps: 10_000 },
  },
};
