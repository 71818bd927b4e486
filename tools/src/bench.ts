import { parseArgs } from "node:util";
import { availableThreads } from "@offramp/base";
import { benchAgainst } from "./bench/against.js";
import { benchData } from "./bench/data.js";
import { benchDecode } from "./bench/decode.js";
import { benchEmbed } from "./bench/embed.js";
import { benchExits } from "./bench/exits.js";
import { benchNeighbour } from "./bench/neighbour.js";
import { type BenchOptions, DEVICES } from "./bench/options.js";
import { benchParallel } from "./bench/parallel.js";
import { benchServe } from "./bench/serve.js";
import { benchSharing } from "./bench/sharing.js";
import { benchTrain } from "./bench/train.js";
import { benchTune } from "./bench/tune.js";

const BENCHMARKS: Readonly<Record<string, (options: BenchOptions) => Promise<void>>> = {
  train: benchTrain,
  tune: benchTune,
  decode: benchDecode,
  embed: benchEmbed,
  serve: benchServe,
  sharing: benchSharing,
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
      "       pnpm bench train [MODEL...] --backend torch [--device cuda|mps|cpu] [--precision fp32|bf16|fp16]\n" +
      "       pnpm bench decode --exits RUN... [--rounds PROMPTS] [--threads N]\n" +
      "       pnpm bench decode --only schemas [MODEL] [--rounds N] [--threads N]\n" +
      "       pnpm bench data [MEGABYTES...] [--rounds N] [--threads N]\n" +
      "       pnpm bench against FOLDER [gpt2|smollm2|bert|MODEL...] [--rounds N] [--threads N]\n" +
      "                          [--only tokens|losses|decoding|training|WEIGHT-TYPE,...]",
  );
  process.exit(2);
}

function countOf(flag: string, text: string): number {
  return /^[1-9]\d*$/.test(text) ? Number(text) : exitWithUsage(`--${flag} takes a whole number above 0.`);
}

function choiceOf<const Choice extends string>(flag: string, choices: readonly Choice[]): Choice | undefined {
  const given = values[flag as keyof typeof values];
  if (given === undefined) return undefined;
  if (name !== "train") exitWithUsage(`--${flag} is for train.`);
  return choices.find((choice) => choice === given) ?? exitWithUsage(`--${flag} takes ${choices.join(", ")}.`);
}

function readArguments(): {
  values: Partial<
    Record<"rounds" | "threads" | "only" | "backend" | "device" | "precision", string> & { exits: boolean }
  >;
  positionals: string[];
} {
  const text = { type: "string" } as const;
  try {
    return parseArgs({
      options: {
        rounds: text,
        threads: text,
        only: text,
        backend: text,
        device: text,
        precision: text,
        exits: { type: "boolean" },
      },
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
const [device, precision] = [choiceOf("device", DEVICES), choiceOf("precision", ["fp32", "bf16", "fp16"])];
const backend = choiceOf("backend", ["native", "torch"]);
if ((device || precision) && backend !== "torch") exitWithUsage("--device and --precision go with --backend torch.");
const threads: number = values.threads === undefined ? availableThreads() : countOf("threads", values.threads);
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
    backend,
    device,
    precision,
  });
}
