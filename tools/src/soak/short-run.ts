// A short run of the real command, for comparing one layout with another.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TrainRecord } from "@offramp/trainer";
import { writeDemoCorpus } from "../demo-corpus.js";
import { OFFRAMP } from "../workspace.js";

const SETTINGS = {
  model: { layers: 4, hidden: 64, heads: 4, vocabSize: 1001, dropout: 0.1 },
  exits: { layers: [1, 2, 3], tied: true },
  training: { steps: 10, seqLength: 32, batchSize: 8, precision: "fp32" },
  optimizer: { clipNorm: 0.5 },
  calibration: { measureSeconds: 0, tokens: 256 },
  valTokens: 256,
};

/** Gives the function that makes the command line of a run in `scratch`. Words of `flags` are split at spaces. */
export async function shortRuns(scratch: string): Promise<(name: string, flags: string) => string[]> {
  const config = join(scratch, "config.json");
  writeFileSync(
    config,
    JSON.stringify({ ...SETTINGS, data: [(await writeDemoCorpus(scratch)).train], cacheDir: scratch }),
  );
  return (name, flags) => [
    process.execPath,
    OFFRAMP,
    "pretrain",
    "--config",
    config,
    "--out",
    join(scratch, name),
    ...flags.split(" ").filter(Boolean),
  ];
}

export function stepsOf(folder: string): TrainRecord[] {
  const lines = readFileSync(join(folder, "metrics.jsonl"), "utf8").split("\n").slice(0, -1);
  return lines.map((line) => JSON.parse(line)).filter(({ type }) => type === "train");
}

/** The largest between two runs, in any step's losses and gradient norm. Infinite if they have not as many. */
export function differenceOf(folder: string, other: string): number {
  const [ours = [], theirs = []] = [folder, other].map((one) =>
    stepsOf(one).flatMap(({ loss, exitLoss, gradNorm }) => [loss, ...Object.values(exitLoss), gradNorm]),
  );
  if (ours.length !== theirs.length) return Number.POSITIVE_INFINITY;
  return Math.max(...ours.map((number, at) => Math.abs(number - (theirs[at] as number))));
}
