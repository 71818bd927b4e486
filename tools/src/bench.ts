import { parseArgs } from "node:util";
import { availableThreads } from "@offramp/base";
import { benchAgainst } from "./bench/against.js";
import { benchAttention } from "./bench/attention.js";
import { benchData } from "./bench/data.js";
import { benchDecode } from "./bench/decode.js";
import { benchEmbed } from "./bench/embed.js";
import { benchExits } from "./bench/exits.js";
import { benchNeighbour } from "./bench/neighbour.js";
import { type BenchOptions, DEVICES } from "./bench/options.js";
import { benchParallel } from "./bench/parallel.js";
import { benchQuality } from "./bench/quality.js";
import { benchServe } from "./bench/serve.js";
import { benchSharing } from "./bench/sharing.js";
import { benchStart } from "./bench/start.js";
import { MOST_TOKENS } from "./bench/texts.js";
import { benchTrain } from "./bench/train.js";
import { benchTune } from "./bench/tune.js";

const BENCHMARKS: Readonly<Record<string, (options: BenchOptions) => Promise<void>>> = {
  train: benchTrain,
  tune: benchTune,
  decode: benchDecode,
  quality: benchQuality,
  attention: benchAttention,
  embed: benchEmbed,
  serve: benchServe,
  sharing: benchSharing,
  start: benchStart,
  parallel: benchParallel,
  data: benchData,
  neighbour: benchNeighbour,
};
const DEFAULT_ROUNDS = 11;
/** A round of these takes a minute or more. */
const FEWER_ROUNDS: Readonly<Record<string, number>> = { data: 3, start: 5, decode: 5 };
const LEAST_TOKENS = 192;

function exitWithUsage(problem: string): never {
  const names = Object.keys(BENCHMARKS).join("|");
  console.error(
    `${problem}\nUsage: pnpm bench ${names} [MODEL...] [--rounds N] [--threads N] [--only CONTENDER,...]\n` +
      "       pnpm bench train [MODEL...] --backend torch [--device cuda|mps|cpu] [--precision fp32|bf16|fp16]\n" +
      "       pnpm bench decode|quality [MODEL...] [--only ENTRANT,...] [--with FOLDER|FILE.gguf]... [--tokens N] [--avx2]\n" +
      "       pnpm bench decode --scaling [MODEL...] [--only WEIGHT-TYPE,...]\n" +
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
    Record<"rounds" | "threads" | "only" | "backend" | "device" | "precision" | "tokens", string> &
      Record<"exits" | "avx2" | "scaling", boolean> & { with: string[] }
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
        tokens: text,
        with: { ...text, multiple: true },
        exits: { type: "boolean" },
        avx2: { type: "boolean" },
        scaling: { type: "boolean" },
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
const { with: copies, avx2, scaling } = values;
const tokens: number | undefined = values.tokens === undefined ? undefined : countOf("tokens", values.tokens);
if (scaling && name !== "decode") exitWithUsage("--scaling is for decode.");
if ((copies || tokens || avx2) && name !== "decode" && name !== "quality")
  exitWithUsage("--with, --tokens and --avx2 are for decode and quality.");
if (copies && models.length !== 1) exitWithUsage("With --with, name the one model that was rounded.");
if (tokens && (tokens < LEAST_TOKENS || tokens > MOST_TOKENS))
  exitWithUsage(`--tokens takes ${LEAST_TOKENS} to ${MOST_TOKENS}.`);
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
    rounds: rounds ?? FEWER_ROUNDS[name] ?? DEFAULT_ROUNDS,
    threads,
    only,
    copies,
    tokens,
    avx2,
    scaling,
    backend,
    device,
    precision,
  });
}
