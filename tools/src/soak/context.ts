import assert from "node:assert/strict";
import { join } from "node:path";
import { writeDemoCorpus } from "../demo-corpus.js";
import { REAL_MODELS } from "../workspace.js";
import { measureOfframp } from "./peak-memory.js";

/** Evenly spaced, so that linear growth adds the same twice. Quadratic growth would add 2.4 times as much the second time. */
const LENGTHS = [256, 1408, 2560] as const;
/** What the garbage collector's timing can move a peak by. */
const NOISE_MB = 15;

async function requireLinear(label: string, argumentsFor: (length: number) => (string | number)[]): Promise<void> {
  // Tokenizing and downloading have peaks of their own, so a short run does them first.
  await measureOfframp(argumentsFor(16));
  const peaks: number[] = [];
  for (const length of LENGTHS) peaks.push((await measureOfframp(argumentsFor(length))).peakBytes / 1e6);
  const [short, middle, long] = peaks as [number, number, number];
  console.log(`${label}: peak MB at ${LENGTHS.join(", ")} tokens: ${peaks.map((peak) => peak.toFixed(0)).join(", ")}`);
  assert.ok(long - middle <= 1.25 * (middle - short) + NOISE_MB, "memory must grow no faster than the context");
}

export async function checkContextMemory(scratch: string): Promise<void> {
  const data = (await writeDemoCorpus(scratch)).train;
  const pretrain = (length: number): (string | number)[] => [
    ...["pretrain", "--data", data, "--out", join(scratch, `run-${length}`), "--cache-dir", scratch, "--steps", 2],
    ...["--seq-length", length, "--batch-size", 1, "--set", "valTokens=2560"],
    ...["--set", "calibration.measureSeconds=0", "--set", "calibration.tokens=256"],
  ];
  await requireLinear("Training tiny on one sequence", pretrain);
  const model = REAL_MODELS[1] as string;
  await requireLinear(model, (length) => ["generate", model, "--prompt", " the".repeat(length - 8), "--max-tokens", 8]);
}
