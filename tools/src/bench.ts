import { parseArgs } from "node:util";
import { availableThreads } from "@offramp/base";
import { PRECISIONS, weightTypeSetting } from "@offramp/kernels";
import { benchAgainst } from "./bench/against.js";
import { benchAttention } from "./bench/attention.js";
import { benchData } from "./bench/data.js";
import { benchDecode } from "./bench/decode.js";
import { benchEmbed } from "./bench/embed.js";
import { DEVELOPMENT_REQUESTS, KINDS } from "./bench/exits/requests.js";
import { benchExits, EXITS_ENTRANTS } from "./bench/exits.js";
import { benchLearn } from "./bench/learn.js";
import { benchLora } from "./bench/lora.js";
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
  learn: benchLearn,
  lora: benchLora,
  tune: benchTune,
  decode: benchDecode,
  exits: benchExits,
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
const FEWER_ROUNDS: Readonly<Record<string, number>> = { data: 3, start: 5, decode: 5, exits: 5, lora: 3 };
const LEAST_TOKENS = 192;

const [TEXT, SWITCH] = [{ type: "string" }, { type: "boolean" }] as const;
const FLAGS = {
  ...{ rounds: TEXT, threads: TEXT, only: TEXT, backend: TEXT, device: TEXT, precision: TEXT },
  ...{ optimizer: TEXT, model: TEXT, target: TEXT, every: TEXT, stop: SWITCH, steps: TEXT, seeds: TEXT },
  with: { type: "string", multiple: true },
  ...{ tokens: TEXT, avx2: SWITCH, scaling: SWITCH },
  ...{ final: SWITCH, requests: TEXT, batches: SWITCH, temperature: TEXT, "weight-type": TEXT },
} as const;

/** The flags that only some benchmarks take. */
const ONLY_FOR: Readonly<Partial<Record<keyof typeof FLAGS, readonly string[]>>> = {
  ...{ backend: ["train"], device: ["train"], optimizer: ["train"], scaling: ["decode"] },
  ...{ precision: ["train", "learn", "lora"], model: ["lora"] },
  ...{ target: ["learn"], every: ["learn"], stop: ["learn"], steps: ["learn"], seeds: ["learn"] },
  ...{
    tokens: ["decode", "quality", "lora"],
    with: ["decode", "quality", "exits"],
    avx2: ["decode", "quality", "exits"],
  },
  ...{ final: ["exits"], requests: ["exits"], batches: ["exits"], temperature: ["exits"], "weight-type": ["exits"] },
};

function exitWithUsage(problem: string): never {
  const names = Object.keys(BENCHMARKS).join("|");
  console.error(
    `${problem}\nUsage: pnpm bench ${names} [MODEL...] [--rounds N] [--threads N] [--only CONTENDER,...]\n` +
      "       pnpm bench train [MODEL...] [--precision NAME,...] [--optimizer adamw|muon]\n" +
      "       pnpm bench learn [--precision NAME,...] [--seeds N,...] [--target BITS] [--stop] [--steps N] [--every N]\n" +
      "       pnpm bench lora [--model ID] [--precision NAME,...] [--tokens N]\n" +
      "       pnpm bench train [MODEL...] --backend torch [--device cuda|mps|cpu] [--precision fp32|bf16|fp16]\n" +
      "       pnpm bench decode|quality [MODEL...] [--only ENTRANT,...] [--with FOLDER|FILE.gguf]... [--tokens N] [--avx2]\n" +
      "       pnpm bench decode --scaling [MODEL...] [--only WEIGHT-TYPE,...]\n" +
      "       pnpm bench decode --only schemas [MODEL] [--rounds N] [--threads N]\n" +
      "       pnpm bench exits MODEL|RUN... [--final] [--requests N] [--temperature 0.7|0] [--only ENTRANT,...]\n" +
      "                        [--weight-type TYPE] [--with FOLDER] [--avx2] [--batches [--rounds N]]\n" +
      "       pnpm bench data [MEGABYTES...] [--rounds N] [--threads N]\n" +
      "       pnpm bench against FOLDER [gpt2|smollm2|bert|MODEL...] [--rounds N] [--threads N]\n" +
      "                          [--only tokens|losses|decoding|training|WEIGHT-TYPE,...]",
  );
  process.exit(2);
}

function countOf(flag: "rounds" | "threads" | "tokens" | "requests" | "every" | "steps"): number | undefined {
  const text = values[flag];
  if (text === undefined) return undefined;
  return /^[1-9]\d*$/.test(text) ? Number(text) : exitWithUsage(`--${flag} takes a whole number above 0.`);
}

function choiceOf<const Choice extends string>(
  flag: keyof typeof FLAGS,
  choices: readonly Choice[],
): Choice | undefined {
  const given = values[flag];
  if (given === undefined) return undefined;
  return choices.find((choice) => choice === given) ?? exitWithUsage(`--${flag} takes ${choices.join(", ")}.`);
}

function readArguments(): ReturnType<typeof parseArgs<{ options: typeof FLAGS; allowPositionals: true }>> {
  try {
    return parseArgs({ options: FLAGS, allowPositionals: true });
  } catch (error) {
    return exitWithUsage((error as Error).message);
  }
}

const { values, positionals } = readArguments();
const [name = "", ...models] = [...positionals, ...(values.model ? [values.model] : [])];
for (const [flag, names] of Object.entries(ONLY_FOR))
  if (flag in values && !names.includes(name)) exitWithUsage(`--${flag} is for ${names.join(", ")}.`);
const benchmark = Object.hasOwn(BENCHMARKS, name) ? BENCHMARKS[name] : undefined;
const [rounds, tokens, requests] = [countOf("rounds"), countOf("tokens"), countOf("requests")];
const only: string[] | undefined = values.only?.split(",");
const [backend, device] = [choiceOf("backend", ["native", "torch"]), choiceOf("device", DEVICES)];
if (device && backend !== "torch") exitWithUsage("--device goes with --backend torch.");
const precisions = values.precision
  ?.split(",")
  .map(
    (given) => PRECISIONS.find((one) => one === given) ?? exitWithUsage(`--precision takes ${PRECISIONS.join(", ")}.`),
  );
if (backend === "torch" && (precisions?.[1] || precisions?.[0]?.startsWith("int")))
  exitWithUsage("With --backend torch, --precision takes one of fp32, bf16 and fp16.");
if (values.seeds !== undefined && !/^\d+(,\d+)*$/.test(values.seeds))
  exitWithUsage("--seeds takes whole numbers, as in 0,1,2.");
const target = values.target === undefined ? undefined : Number(values.target);
if (target !== undefined && !(target > 0)) exitWithUsage("--target takes a number above 0.");
const threads: number = countOf("threads") ?? availableThreads();
const { with: copies, avx2, scaling, final, batches } = values;
const temperature = choiceOf("temperature", ["0.7", "0"]);
if (copies && models.length !== 1) exitWithUsage("With --with, name the one model that was rounded.");
if (name !== "lora" && tokens && (tokens < LEAST_TOKENS || tokens > MOST_TOKENS))
  exitWithUsage(`--tokens takes ${LEAST_TOKENS} to ${MOST_TOKENS}.`);
if (name === "exits") {
  const { length } = DEVELOPMENT_REQUESTS;
  if (models.length === 0) exitWithUsage("Name a model or a run.");
  if (requests && (requests > length || requests % KINDS.length > 0))
    exitWithUsage(`--requests takes a multiple of ${KINDS.length} up to ${length}, so that the kinds are equal.`);
  if (only?.some((one) => !EXITS_ENTRANTS.includes(one))) exitWithUsage(`--only takes ${EXITS_ENTRANTS.join(", ")}.`);
  if (batches && only?.some((one) => one === "llama.cpp" || one === "session"))
    exitWithUsage("llama.cpp and a session are not timed in --batches.");
  if (rounds && !batches) exitWithUsage("Each request is a round, so give --requests. --rounds goes with --batches.");
  if (copies?.[1]) exitWithUsage("Give --with once.");
}
if (name === "against") {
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
    final,
    requests,
    batches,
    temperature: temperature && Number(temperature),
    weightType: choiceOf("weight-type", weightTypeSetting.unwrap().options),
    backend,
    device,
    precisions,
    optimizer: choiceOf("optimizer", ["adamw", "muon"]),
    ...{ target, every: countOf("every"), stop: values.stop, steps: countOf("steps") },
    seeds: values.seeds?.split(",").map(Number),
  });
}
