import { mkdtemp, rm } from "node:fs/promises";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { openTokenizer } from "@offramp/models";
import { compileTool } from "./compile.js";
import { Contender } from "./contender.js";
import { Decoder } from "./decode/decoder.js";
import {
  chooseEntrants,
  type Entrant,
  type Launch,
  launchesOf,
  MEASURES,
  type Measure,
  ONNX_RUNTIME,
  OUR_TYPES,
  TRANSFORMERS_JS,
} from "./decode/entrants.js";
import { measureScaling, race } from "./decode/measure.js";
import type { Description, Ready, Replies } from "./decode/protocol.js";
import { formatReport, formatScaling, type Result } from "./decode/report.js";
import { benchSchemas } from "./decode/schemas.js";
import { tune } from "./decode/tune.js";
import { type RequestOf, readDemoText, Workload } from "./decode/workload.js";
import type { BenchOptions } from "./options.js";
import { summarise } from "./quality/divergence.js";
import { Judge } from "./quality/judge.js";
import { median } from "./statistics.js";
import { MOST_TOKENS } from "./texts.js";

const DEFAULT_ENTRANTS: readonly string[] = [...OUR_TYPES, "Q4_K_M", ONNX_RUNTIME, TRANSFORMERS_JS];
const LEAST_SHARE_OF_TOP = 0.02;

/** In tokens. A larger model gets shorter turns, so that the entrants of a round still run close together in time. */
function lengthsFor(weights: number): Record<Measure | "prompt", number> {
  if (weights < 2e8) return { prompt: 32, decode: 64, prefill: 256 };
  return weights < 1e9 ? { prompt: 32, decode: 48, prefill: 128 } : { prompt: 16, decode: 24, prefill: 64 };
}

/**
 * Each round's prompt is the start of a held-out window, so the unrounded model's answer to it is known. Rounding
 * reorders close tokens, but only a model that is run wrongly keeps choosing unlikely ones.
 */
async function checkAnswers(
  judge: Judge,
  { label }: Decoder,
  requests: readonly RequestOf<Measure>[],
  replies: readonly Replies[Measure][],
): Promise<void> {
  const shares = replies.map(({ topToken }, round) => judge.shareOfTop(requests[round]?.ids ?? [], topToken));
  if (median(await Promise.all(shares)) < LEAST_SHARE_OF_TOP)
    throw new Error(`${label} does not give this model's answers, so its times mean nothing.`);
}

/** Ours answers from a second copy of the model, so that takes a process which then ends. */
async function describe(decoder: Decoder, launch: Launch): Promise<Description> {
  if (!decoder.entrant.isOurs) return decoder.send({ kind: "describe" });
  const twin = await Decoder.start(decoder.entrant, launch);
  return twin.send({ kind: "describe" }).finally(() => twin.close());
}

async function benchModel(
  launch: Launch,
  entrants: readonly Entrant[],
  memory: Contender,
  { rounds, tokens = MOST_TOKENS }: BenchOptions,
): Promise<void> {
  const judge = await Judge.open(launch, tokens);
  const weights = (await judge.unrounded()).description.weights as number;
  const lengths = lengthsFor(weights);
  const promptOf = (round: number, length: number): number[] =>
    judge.windows[round % judge.windows.length]?.ids.slice(0, -1).slice(0, length) ?? [];
  const requests: Record<Measure, RequestOf<Measure>[]> = { decode: [], prefill: [] };
  for (let round = 0; round < rounds; round++) {
    requests.decode.push({ kind: "decode", ids: promptOf(round, lengths.prompt), tokens: lengths.decode });
    // Prefill is the steadier of the two.
    if (round < rounds / 2) requests.prefill.push({ kind: "prefill", ids: promptOf(round, lengths.prefill) });
  }
  lengths.prefill = promptOf(0, lengths.prefill).length;
  console.log(`${lengths.decode} steps after ${lengths.prompt} tokens, and a prefill of ${lengths.prefill}`);

  const [decoders, descriptions]: [Decoder[], Description[]] = [[], []];
  try {
    for (const entrant of entrants) {
      console.error(`  preparing ${entrant.name}`);
      const decoder = await Decoder.start(entrant, launch);
      decoders.push(decoder);
      descriptions.push(await describe(decoder, launch));
      for (const measure of MEASURES) await tune(decoder, requests[measure][0] as RequestOf<Measure>);
    }
    console.error("  timing");
    const { replies, bandwidth } = await race(decoders, memory, requests);
    const results: Result[] = [];
    for (const [at, decoder] of decoders.entries()) {
      const description = descriptions[at] as Description;
      const own = (measure: Measure): Replies[Measure][] => replies[measure][at] ?? [];
      const speedsOf = (measure: Measure): number[] => own(measure).map(({ seconds }) => lengths[measure] / seconds);
      for (const measure of MEASURES) await checkAnswers(judge, decoder, requests[measure], own(measure));
      const verdict = await judge.recall(decoder.entrant.scoresKey ?? (description.fingerprint as string));
      results.push({
        decoder,
        description,
        bits: (8 * description.weightBytes) / weights,
        divergence: verdict && summarise(verdict.pairs).divergence.mean,
        speeds: { decode: speedsOf("decode"), prefill: speedsOf("prefill") },
      });
    }
    console.log(formatReport(results, bandwidth));
  } finally {
    await Promise.all(decoders.map((decoder) => decoder.close()));
  }
}

/** Compares each of our entrants with itself, on more rows and more requests. */
async function benchScaling(launch: Launch, entrants: readonly Entrant[], text: string, rounds: number): Promise<void> {
  const workload = new Workload((await openTokenizer(launch.folder)).encodeDocument(text));
  for (const entrant of entrants.filter(({ isOurs }) => isOurs)) {
    const decoder = await Decoder.start(entrant, launch);
    const scaling = await measureScaling(decoder, workload, rounds).finally(() => decoder.close());
    console.log(`\n${formatScaling(entrant.name, scaling)}`);
  }
}

/** Decodes with no drafts, in turns with llama.cpp, ONNX Runtime GenAI, transformers.js and the memory itself. */
export async function benchDecode(options: BenchOptions): Promise<void> {
  const { models, rounds, threads, only } = options;
  if (only?.join() === "schemas") return benchSchemas(rounds, threads, models[0]);
  const entrants = chooseEntrants(options, DEFAULT_ENTRANTS);
  const scratch = await mkdtemp(join(tmpdir(), "offramp-bench-"));
  let memory: Contender | undefined;
  try {
    for await (const [model, launch] of launchesOf(options)) {
      console.log(`\n${model}: ${rounds} rounds, ${threads} threads, ${cpus()[0]?.model}`);
      if (options.avx2) console.log("Offramp and llama.cpp keep to AVX2. ONNX Runtime cannot be made to.");
      if (options.scaling) {
        await benchScaling(launch, entrants, await readDemoText(scratch), rounds);
        continue;
      }
      if (!memory) {
        memory = new Contender("The bandwidth meter", [await compileTool("memory_bandwidth", scratch), launch.threads]);
        await memory.read<Ready>();
      }
      await benchModel(launch, entrants, memory, options);
    }
  } finally {
    await memory?.close();
    await rm(scratch, { recursive: true, force: true });
  }
}
