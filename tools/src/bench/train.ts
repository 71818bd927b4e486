import { mkdtemp, rm } from "node:fs/promises";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { tensorflowStatus } from "@offramp/kernels";
import { dryRun, type PretrainSettings } from "@offramp/trainer";
import { writeDemoCorpus } from "../demo-corpus.js";
import { findPython } from "../python.js";
import type { Contender } from "./contender.js";
import { type Duel, duel, ENDLESS, isWanted, offrampRun, printDuels, pytorchRuns, WARM_UP_STEPS } from "./duels.js";
import { type GemmPeak, gemmPeakMeter } from "./gemm-peak.js";
import type { BenchOptions } from "./options.js";
import type { Turn } from "./train-turn.js";

interface Case {
  readonly settings: PretrainSettings;
  readonly stepsInTurn: number;
}

const CASES: Readonly<Record<string, Case>> = {
  tiny: { settings: { preset: "tiny" }, stepsInTurn: 6 },
  gpt2: {
    settings: { preset: "gpt2", exits: { layers: [4] }, training: { batchSize: 4, seqLength: 256 } },
    stepsInTurn: 2,
  },
};

interface Shape {
  readonly model: { arch: string; layers: number; hidden: number; ffn: number; vocabSize: number };
  readonly exits: { layers: number[]; lossWeights: number[] };
  readonly training: { batchSize: number; seqLength: number };
}

/** Of the matrix products, forward and backward, with attention's causal half. */
function flopsPerToken({ model: { arch, layers, hidden, ffn, vocabSize }, exits, training }: Shape): number {
  const layer = 4 * hidden * hidden + (arch === "llama" ? 3 : 2) * hidden * ffn + hidden * training.seqLength;
  return 6 * (layers * layer + (exits.layers.length + 1) * vocabSize * hidden);
}

function printResults(shape: Shape, peers: Duel[], variants: Duel[], peak: GemmPeak): void {
  const { tokensPerSecond, device } = printDuels(shape.training.batchSize * shape.training.seqLength, peers, variants);
  const rate = (tokensPerSecond * flopsPerToken(shape)) / 1e9;
  const ceiling = device.endsWith("int16") ? peak.int16 : (device.endsWith("bf16") && peak.bf16) || peak.fp32;
  console.log(
    `GEMM: ${rate.toFixed(0)} GFLOP/s, ${((100 * rate) / ceiling).toFixed(0)}% of the measured peak of ${ceiling}.`,
  );
}

/** Trains each model with our native backend and AdamW, in turns with every PyTorch mode and our other set-ups. */
export async function benchTrain({ models, rounds, threads, only }: BenchOptions): Promise<void> {
  const unknown = models.find((name) => !Object.hasOwn(CASES, name));
  if (unknown) throw new Error(`There is no model "${unknown}" here. Choose from ${Object.keys(CASES).join(", ")}.`);
  const python = await findPython();
  const tensorflow = await tensorflowStatus();
  if (!tensorflow.available) console.log(`Leaving out the tensorflow backend: ${tensorflow.detail}`);
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  try {
    const { train } = await writeDemoCorpus(scratch);
    const measurePeak = await gemmPeakMeter(threads, scratch);
    for (const [name, { settings, stepsInTurn }] of Object.entries(CASES)) {
      if (models.length > 0 && !models.includes(name)) continue;
      const shape = (await dryRun(settings)).config as Shape;
      const { model, exits, training } = shape;
      console.log(
        `\n${name}: ${training.batchSize} x ${training.seqLength} tokens, ${threads} threads, ${cpus()[0]?.model}`,
      );
      const offramp = (label: string, change: PretrainSettings): Contender =>
        offrampRun(label, "pretrain", {
          ...{ ...settings, data: [train], out: join(scratch, name, label), cacheDir: scratch, threads },
          ...{ training: { ...settings.training, steps: ENDLESS }, saving: { every: ENDLESS } },
          ...{ optimizer: { kind: "adamw" }, ...change },
        });
      const setUps: Record<string, PretrainSettings> = {
        "Offramp native, Muon": { optimizer: { kind: "muon" } },
        ...(tensorflow.available && { "Offramp tensorflow, AdamW": { backend: "tensorflow", device: "cpu" } }),
      };

      const ours = offramp("Offramp", { backend: "native" });
      const [peers, variants]: [Duel[], Duel[]] = [[], []];
      try {
        const warmUp = await ours.ask<Turn>(WARM_UP_STEPS);
        const spec = { model, ...training, exits: exits.layers, lossWeights: exits.lossWeights, threads };
        for (const peer of pytorchRuns(python, spec, warmUp, only)) {
          peers.push(await duel(ours, peer, stepsInTurn, rounds));
          await measurePeak();
        }
        for (const [label, change] of Object.entries(setUps).filter(([label]) => isWanted(label, only)))
          variants.push(await duel(ours, offramp(label, change), stepsInTurn, rounds));
      } finally {
        await ours.close();
      }
      printResults(shape, peers, variants, await measurePeak());
    }
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
