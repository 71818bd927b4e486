import { mkdtemp, rm } from "node:fs/promises";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { tensorflowStatus } from "@offramp/kernels";
import { formatTable } from "@offramp/terminal";
import { dryRun, type PretrainSettings } from "@offramp/trainer";
import { writeDemoCorpus } from "../demo-corpus.js";
import { findPython, pythonScript } from "../python.js";
import { Contender } from "./contender.js";
import { type GemmPeak, gemmPeakMeter } from "./gemm-peak.js";
import { interleave } from "./interleave.js";
import type { BenchOptions } from "./options.js";
import { formatRange, median, ratiosOf, withLeastMedian } from "./statistics.js";
import type { Turn } from "./train-turn.js";
import { TUNED_MALLOC } from "./tuned-malloc.js";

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

const WARM_UP_STEPS = 3;

const PYTORCH_MODES: readonly { label: string; bf16: boolean; compiled: boolean; env?: Record<string, string> }[] = [
  { label: "PyTorch fp32", bf16: false, compiled: false },
  { label: "PyTorch bf16", bf16: true, compiled: false },
  { label: "PyTorch bf16, compiled", bf16: true, compiled: true },
  { label: "PyTorch bf16, tuned malloc", bf16: true, compiled: false, env: TUNED_MALLOC },
  { label: "PyTorch bf16, compiled, tuned malloc", bf16: true, compiled: true, env: TUNED_MALLOC },
];

interface Duel {
  readonly label: string;
  readonly ours: Turn[];
  readonly theirs: Turn[];
  /** Their time over ours, in each round. */
  readonly ratios: number[];
}

async function duel(ours: Contender, rival: Contender, steps: number, rounds: number): Promise<Duel> {
  console.error(`  against ${rival.label}`);
  try {
    const { parameters } = await rival.ask<Turn>(WARM_UP_STEPS);
    if (parameters !== (await ours.ask<Turn>(1)).parameters) throw new Error(`${rival.label} has built another model`);
    const [own = [], theirs = []] = await interleave([ours, rival], rounds, (one) => one.ask<Turn>(steps));
    const stepSeconds = (turns: Turn[]): number[] => turns.map((turn) => median(turn.seconds));
    return { label: rival.label, ours: own, theirs, ratios: ratiosOf(stepSeconds(theirs), stepSeconds(own)) };
  } finally {
    await rival.close();
  }
}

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
  const { batchSize, seqLength } = shape.training;
  const speed = (turns: Turn[]): number => (batchSize * seqLength) / median(turns.flatMap((turn) => turn.seconds));
  const memory = (turns: Turn[]): number => Math.round(Math.max(...turns.map((turn) => turn.peakMemoryBytes)) / 1e6);
  const duels = [...peers, ...variants];
  const own = duels.flatMap((one) => one.ours);
  const rows = duels.map(({ label, ours, theirs, ratios }) => [
    label,
    ...[speed(theirs), speed(ours)].map((tokens) => tokens.toFixed(0)),
    median(ratios).toFixed(2),
    formatRange(ratios),
    String(memory(theirs)),
  ]);
  console.log(formatTable(["against", "its tokens/s", "our tokens/s", "ratio", "range", "its peak MB"], rows));

  const fastest = withLeastMedian(peers, (one) => one.ratios);
  const detail = own[0]?.detail ?? "";
  const rate = (speed(own) * flopsPerToken(shape)) / 1e9;
  const ceiling = (detail.endsWith("bf16") && peak.bf16) || peak.fp32;
  const phases = Object.keys(own[0]?.time ?? {}).map((phase) => {
    const milliseconds = 1000 * median(own.map((turn) => (turn.time?.[phase] ?? 0) / turn.seconds.length));
    return `${phase} ${milliseconds.toFixed(1)} ms`;
  });
  console.log(`Ours: AdamW, ${detail}. ${speed(own).toFixed(0)} tokens/s; a step is ${phases.join(", ")}.`);
  console.log(
    `Speed: ${median(fastest.ratios).toFixed(2)}x the fastest peer, ${fastest.label} (${fastest.theirs[0]?.detail}).`,
  );
  console.log(
    `GEMM: ${rate.toFixed(0)} GFLOP/s, ${((100 * rate) / ceiling).toFixed(0)}% of the measured peak of ${ceiling}.`,
  );
  console.log(
    `Peak memory: ${memory(own)} MB, and ${Math.min(...peers.map((one) => memory(one.theirs)))} MB for the leanest peer.`,
  );
}

/** Trains each model with our native backend and AdamW, in turns with every PyTorch mode and our other set-ups. */
export async function benchTrain({ models, rounds, threads, only }: BenchOptions): Promise<void> {
  if (only) throw new Error("The training benchmark always runs every contender. Leave out --only.");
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
      const offramp = (label: string, change: PretrainSettings): Contender => {
        const run: PretrainSettings = {
          ...{ ...settings, data: [train], out: join(scratch, name, label), cacheDir: scratch, threads },
          // So long a run neither validates nor saves while it is measured.
          ...{ training: { ...settings.training, steps: 1e6 }, saving: { every: 1e6 } },
          ...{ optimizer: { kind: "adamw" }, ...change },
        };
        const script = fileURLToPath(new URL("train-ours.js", import.meta.url));
        return new Contender(label, [process.execPath, script, JSON.stringify(run)]);
      };
      const setUps: Record<string, PretrainSettings> = {
        "Offramp native, Muon": { optimizer: { kind: "muon" } },
        ...(tensorflow.available && { "Offramp tensorflow, AdamW": { backend: "tensorflow", device: "cpu" } }),
      };

      const ours = offramp("Offramp", { backend: "native" });
      const [peers, variants]: [Duel[], Duel[]] = [[], []];
      try {
        await ours.ask<Turn>(WARM_UP_STEPS);
        for (const { label, env, ...mode } of PYTORCH_MODES) {
          const spec = { model, ...training, exits: exits.layers, lossWeights: exits.lossWeights, threads, ...mode };
          const peer = new Contender(label, [python, pythonScript("train_peer.py"), JSON.stringify(spec)], env);
          peers.push(await duel(ours, peer, stepsInTurn, rounds));
          await measurePeak();
        }
        for (const [label, change] of Object.entries(setUps))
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
