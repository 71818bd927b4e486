import { parseArgs } from "node:util";
import { nativeStatus } from "@offramp/kernels";
import { benchAgainst } from "./bench/against.js";
import { benchData } from "./bench/data.js";
import { benchDecode } from "./bench/decode.js";
import { benchExits } from "./bench/exits.js";
import { benchNeighbour } from "./bench/neighbour.js";
import type { BenchOptions } from "./bench/options.js";
import { benchParallel } from "./bench/parallel.js";
import { benchServe } from "./bench/serve.js";
import { benchTrain } from "./bench/train.js";
import { benchTune } from "./bench/tune.js";

const BENCHMARKS: Readonly<Record<string, (options: BenchOptions) => Promise<void>>> = {
  train: benchTrain,
  tune: benchTune,
  decode: benchDecode,
  serve: benchServe,
  parallel: benchParallel,
  data: benchData,
  neighbour: benchNeighbour,
};
const DEFAULT_ROUNDS = 11;
/** A round of `data` takes minutes. */
const DATA_ROUNDS = 3;

function exitWithUsage(problem: string): never {
  const names = Object.keys(BENCHMARKS).join("|");
  console.error(
    `${problem}\nUsage: pnpm bench ${names} [MODEL...] [--rounds N] [--threads N] [--only CONTENDER,...]\n` +
      "       pnpm bench decode --exits RUN... [--rounds PROMPTS] [--threads N]\n" +
      "       pnpm bench data [MEGABYTES...] [--rounds N] [--threads N]\n" +
      "       pnpm bench against FOLDER [gpt2|smollm2|bert|MODEL...] [--rounds N] [--threads N]\n" +
      "                          [--only tokens|losses|decoding|training|WEIGHT-TYPE,...]",
  );
  process.exit(2);
}

function countOf(flag: string, text: string): number {
  return /^[1-9]\d*$/.test(text) ? Number(text) : exitWithUsage(`--${flag} takes a whole number above 0.`);
}

function readArguments(): {
  values: Partial<Record<"rounds" | "threads" | "only", string> & { exits: boolean }>;
  positionals: string[];
} {
  const text = { type: "string" } as const;
  try {
    return parseArgs({
      options: { rounds: text, threads: text, only: text, exits: { type: "boolean" } },
      allowPositionals: true,
    });
  } catch (error) {
    return exitWithUsage((error as Error).message);
  }
}

const { values, positionals } = readArguments();
const [name = "", ...models] = positionals;
const benchmark = Object.hasOwn(BENCHMARKS, name) ? BENCHMARKS[name] : undefined;
const rounds: number | undefined = values.rounds === undefined ? undefined : countOf("rounds", values.rounds);
const only: string[] | undefined = values.only?.split(",");
const threads: number =
  values.threads === undefined ? (await nativeStatus()).threads : countOf("threads", values.threads);
if (values.exits) {
  if (name !== "decode" || models.length === 0 || values.only)
    exitWithUsage("--exits is for decode, with runs and no --only.");
  await benchExits(models, threads, rounds);
} else if (name === "against") {
  const [checkout = exitWithUsage("Name the folder of another checkout, which is built."), ...named] = models;
  await benchAgainst(checkout, { models: named, rounds, threads, only });
} else {
  if (!benchmark) exitWithUsage("Name a benchmark.");
  await benchmark({
    models,
    rounds: rounds ?? (name === "data" ? DATA_ROUNDS : DEFAULT_ROUNDS),
    threads,
    only,
  });
}
