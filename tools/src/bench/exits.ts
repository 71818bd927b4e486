import { randomUUID } from "node:crypto";
import { cpus } from "node:os";
import { foldersOf, locateModel } from "@offramp/models";
import { type GeneratorOptions, loadGenerator, type TextGenerator } from "@offramp/text-generation";
import { BATCH_TOKENS, compareBatches, WHOLE_PROMPTS } from "./exits/batches.js";
import { FINAL_TEXTS } from "./exits/final-set.js";
import { LlamaCpp } from "./exits/llama-cpp.js";
import { type Reply, type Turn, type Writer, writeReplies, writerOf } from "./exits/replies.js";
import { describeReplies, formatResults, type Result, rateOf, reportedLine } from "./exits/report.js";
import { type BenchRequest, DEVELOPMENT_REQUESTS, requestsOf } from "./exits/requests.js";
import { interleave } from "./interleave.js";
import type { BenchOptions } from "./options.js";

const TEMPERATURES: readonly number[] = [0.7, 0];
const WARM_UP_TOKENS = 24;
const USUAL_ENTRANTS: readonly string[] = ["tuned", "untuned", "llama.cpp"];
export const EXITS_ENTRANTS: readonly string[] = [...USUAL_ENTRANTS, "session", "early-exit"];

/** One model, with its exits if it has any, and with nothing that tuning made. */
interface Generators {
  readonly whole: TextGenerator;
  readonly plain: TextGenerator;
}

/** Ours, with `full` first, each of them warm. */
async function writersOf(
  { whole, plain }: Generators,
  requests: readonly BenchRequest[],
  temperature: number,
  { only = USUAL_ENTRANTS, batches }: BenchOptions,
): Promise<Writer[]> {
  const asked = { temperature, ...(batches && { maxTokens: BATCH_TOKENS }) };
  const replies = await writeReplies(whole, requests, { ...asked, mode: "full" });
  const writers = [writerOf("full", whole, "full", replies)];
  if (only.includes("tuned") && whole !== plain) writers.push(writerOf("tuned", whole, "speculative", replies));
  if (only.includes("untuned")) writers.push(writerOf("untuned", plain, "speculative", replies));
  if (only.includes("early-exit")) {
    const own = await writeReplies(whole, requests, { ...asked, mode: "early-exit" });
    writers.push(writerOf("early-exit", whole, "early-exit", own));
  }
  for (const writer of writers) await warmUp(writer);
  // One client's requests, each of which comes once and may learn from those before. So it has no warm-up.
  if (only.includes("session")) writers.push(writerOf("session", whole, "speculative", replies, randomUUID()));
  return writers;
}

function warmUp({ replies, write }: Writer): Promise<Turn> {
  const { options, ids, ...rest } = replies[0] as Reply;
  const maxTokens = Math.min(ids.length, WARM_UP_TOKENS);
  return write({ ...rest, options: { ...options, maxTokens }, ids: ids.slice(0, maxTokens) });
}

/** Each request is a round. */
async function compareAlone(model: string, temperature: number, ours: Writer[], peer?: LlamaCpp): Promise<void> {
  const { replies } = ours[0] as Writer;
  const peers = (await peer?.writersOf(replies)) ?? [];
  for (const writer of peers) await warmUp(writer);
  const writers = [...ours, ...peers];
  const turns = await interleave(writers, replies.length, (one, at) => one.write(one.replies[at] as Reply));
  const results = writers.map(({ name }, at): Result => ({ name, turns: turns[at] as Turn[] }));
  const kinds = replies.map(({ kind }) => kind);
  console.log(formatResults(kinds, results.slice(0, ours.length), results.slice(ours.length)));
  const tuned = results.find(({ name }) => name === "tuned");
  const line = tuned && (await reportedLine(model, temperature, rateOf(tuned.turns) / rateOf(turns[0] as Turn[])));
  if (line) console.log(line);
}

async function benchModel(model: string, requests: readonly BenchRequest[], options: BenchOptions): Promise<void> {
  const { threads, weightType, avx2, batches, rounds, only = USUAL_ENTRANTS, copies: [copy] = [] } = options;
  const { base, exits } = foldersOf(await locateModel(model));
  const closing: (() => Promise<void>)[] = [];
  const load = async (path: string, more: GeneratorOptions): Promise<TextGenerator> => {
    const sizes = { prefixCacheTokens: 0, ...(batches && { prefillChunk: WHOLE_PROMPTS }) };
    const generator = await loadGenerator(path, { device: "cpu", threads, weightType, ...sizes, ...more });
    closing.push(() => generator.dispose());
    return generator;
  };
  try {
    const whole = await (exits === base ? load(copy ?? base, {}) : load(model, { base: copy }));
    const plain = whole.exits.length > 0 ? await load(copy ?? base, { exits: [] }) : whole;
    console.log(`\n${model}: ${whole.weightType}, ${whole.device}, ${cpus()[0]?.model}`);
    const launch = { folder: base, threads: String(threads), avx2 };
    const peer = only.includes("llama.cpp") && !batches ? await LlamaCpp.start(launch) : undefined;
    if (peer) closing.push(() => peer.close());
    for (const temperature of options.temperature === undefined ? TEMPERATURES : [options.temperature]) {
      const ours = await writersOf({ whole, plain }, requests, temperature, options);
      console.log(`\nAt temperature ${temperature}, ${describeReplies((ours[0] as Writer).replies)}`);
      if (batches) console.log(await compareBatches(ours, rounds));
      else await compareAlone(model, temperature, ours, peer);
    }
  } finally {
    await Promise.all(closing.map((close) => close()));
  }
}

/** Times drafts against `full` and llama.cpp's best, in turns on requests that tuning never sees. */
export async function benchExits(options: BenchOptions): Promise<void> {
  if (options.avx2) process.env.OFFRAMP_ISA = "avx2";
  const requests = (options.final ? requestsOf(FINAL_TEXTS) : DEVELOPMENT_REQUESTS).slice(0, options.requests);
  console.log(`${requests.length} requests of the ${options.final ? "final" : "development"} set`);
  for (const model of options.models) await benchModel(model, requests, options);
}
