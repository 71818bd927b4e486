import { mkdtemp, rm } from "node:fs/promises";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { tensorflowStatus } from "@offramp/kernels";
import type { PretrainSettings } from "@offramp/trainer";
import { writeDemoCorpus } from "../demo-corpus.js";
import { findPython } from "../python.js";
import { type Duel, duel, isWanted, OPTIMIZER_NAMES, printDuels, pytorchRuns, WARM_UP_STEPS } from "./duels.js";
import { type GemmPeak, gemmPeakMeter } from "./gemm-peak.js";
import type { BenchOptions } from "./options.js";
import {
  type Case,
  CPU_CASES,
  flopsPerToken,
  GPU_CASES,
  prepareCase,
  type Shape,
  type Workplace,
} from "./train-cases.js";
import { compareTorchTraining } from "./train-torch.js";
import type { Turn } from "./train-turn.js";

function printResults(
  shape: Shape,
  peers: Duel[],
  variants: Duel[],
  peak: GemmPeak,
  optimizer: BenchOptions["optimizer"],
): void {
  const { tokensPerSecond, device } = printDuels(
    shape.training.batchSize * shape.training.seqLength,
    peers,
    variants,
    optimizer,
  );
  const rate = (tokensPerSecond * flopsPerToken(shape)) / 1e9;
  const type = /int\d+$/.test(device) ? "int16" : device.endsWith("bf16") && peak.bf16 ? "bf16" : "fp32";
  const ceiling = peak[type];
  console.log(
    `GEMM: ${rate.toFixed(0)} GFLOP/s, ${((100 * rate) / ceiling).toFixed(0)}% of the measured peak of ${ceiling} in ${type}.`,
  );
}

/** Trains with our native backend in the first precision, in turns with every PyTorch mode and our other set-ups. */
async function compareNativeTraining(
  name: string,
  { settings, stepsInTurn }: Case,
  place: Workplace & { readonly python: string },
  { rounds, only, optimizer = "adamw", precisions = [] }: BenchOptions,
): Promise<void> {
  const tensorflow = await tensorflowStatus();
  if (!tensorflow.available) console.log(`Leaving out the tensorflow backend: ${tensorflow.detail}`);
  const measurePeak = await gemmPeakMeter(place.threads, place.scratch);
  const [precision, ...others] = precisions;
  const chosen = { ...settings, training: { ...settings.training, precision }, optimizer: { kind: optimizer } };
  const { shape, spec, start } = await prepareCase(name, { ...chosen, backend: "native" }, place);
  const { batchSize, seqLength } = shape.training;
  console.log(`\n${name}: ${batchSize} x ${seqLength} tokens, ${place.threads} threads, ${cpus()[0]?.model}`);
  const otherOptimizer = optimizer === "muon" ? "adamw" : "muon";
  const setUps: Record<string, PretrainSettings> = {
    [`Offramp native, ${OPTIMIZER_NAMES[otherOptimizer]}`]: { optimizer: { kind: otherOptimizer } },
    ...(tensorflow.available && { "Offramp tensorflow": { backend: "tensorflow", device: "cpu" } }),
  };

  const ours = start("Offramp");
  const [peers, variants]: [Duel[], Duel[]] = [[], []];
  try {
    for (const peer of pytorchRuns(place.python, spec, await ours.ask<Turn>(WARM_UP_STEPS), only)) {
      peers.push(await duel(ours, peer, stepsInTurn, rounds));
      await measurePeak();
    }
    for (const other of others)
      variants.push(
        await duel(ours, start(`Offramp native, ${other}`, { training: { precision: other } }), stepsInTurn, rounds),
      );
    for (const [label, change] of Object.entries(setUps).filter(([label]) => isWanted(label, only)))
      variants.push(await duel(ours, start(label, change), stepsInTurn, rounds));
  } finally {
    await ours.close();
  }
  printResults(shape, peers, variants, await measurePeak(), optimizer);
}

/** With no model named, it trains those that suit the device. */
export async function benchTrain(options: BenchOptions): Promise<void> {
  const { models, threads, backend, device = "cpu" } = options;
  const cases: Record<string, Case> = { ...CPU_CASES, ...GPU_CASES };
  const unknown = models.find((name) => !Object.hasOwn(cases, name));
  if (unknown) throw new Error(`There is no model "${unknown}" here. Choose from ${Object.keys(cases).join(", ")}.`);
  const python = await findPython();
  const compare = backend === "torch" ? compareTorchTraining : compareNativeTraining;
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  try {
    const { train: data } = await writeDemoCorpus(scratch);
    for (const name of models.length > 0 ? models : Object.keys(device === "cpu" ? CPU_CASES : GPU_CASES))
      await compare(name, cases[name] as Case, { data, scratch, threads, python }, options);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
