// What a schema costs for each sampled token, and how much sooner it makes a record come.
import { fileURLToPath } from "node:url";
import { foldersOf, locateModel } from "@offramp/models";
import { type GenerationOptions, type JsonSchema, loadGenerator } from "@offramp/text-generation";
import { findPython } from "../../python.js";
import { Contender } from "../contender.js";
import { interleave } from "../interleave.js";
import { formatRange, median, ratiosOf } from "../statistics.js";
import { TUNED_MALLOC } from "../tuned-malloc.js";
import { cachedGguf, cachedNodeLlamaCpp } from "./peer-files.js";

const MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct";
const STORY_TOKENS = 48;

const objectOf = (properties: Record<string, JsonSchema>): JsonSchema => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});

const RECORD = {
  prompt: "Describe this ticket as JSON: I am Ada Park. Order 4417 was charged twice, and I want my money back today.",
  schema: objectOf({
    customer_name: { type: "string" },
    order_number: { type: "integer" },
    category: { enum: ["billing", "shipping", "technical", "other"] },
    priority: { enum: ["low", "medium", "high"] },
    wants_refund: { type: "boolean" },
  }),
};
/** Nearly all its tokens are sampled. With a length to count, each of them needs a new mask. */
const STORY = {
  prompt: "Tell a long story about a lighthouse, as JSON.",
  schema: objectOf({ story: { type: "string", minLength: 400, maxLength: 1000 } }),
};

export interface Turn {
  readonly ids: number[];
  readonly schema?: JsonSchema;
  readonly maxTokens: number;
  readonly temperature: number;
  readonly seed: number;
}

export interface Timing {
  readonly tokens: number;
  /** With the prompt, none of which is cached. */
  readonly wholeMs: number;
  /** From the first token to the last. */
  readonly writingMs: number;
  readonly text: string;
}

type Writer = (turn: Turn) => Promise<Timing>;

/** In turns, each writer follows the schema, and writes as many tokens without it. A token's time does not depend on which it is. */
async function race(
  writers: Record<string, Writer>,
  turn: Omit<Turn, "seed">,
  rounds: number,
): Promise<[string, Timing[], Timing[]][]> {
  const turns: ((seed: number) => Promise<Timing>)[] = [];
  for (const write of Object.values(writers)) {
    const { tokens } = await write({ ...turn, seed: 0 });
    turns.push(
      (seed) => write({ ...turn, seed }),
      (seed) => write({ ...turn, seed, schema: undefined, maxTokens: tokens }),
    );
  }
  const timings = await interleave(turns, rounds, (take, round) => take(round + 1));
  return Object.keys(writers).map((name, at) => [name, timings[2 * at] as Timing[], timings[2 * at + 1] as Timing[]]);
}

function compare(over: readonly Timing[], under: readonly Timing[], measure: (timing: Timing) => number): string {
  const [first, second] = [over.map(measure), under.map(measure)];
  const ratios = ratiosOf(first, second);
  return `${median(first).toFixed(1)} / ${median(second).toFixed(1)} ms = ${median(ratios).toFixed(3)} (${formatRange(ratios)})`;
}

export async function benchSchemas(rounds: number, threads: number, model: string = MODEL): Promise<void> {
  const gguf = await cachedGguf(await findPython("gguf"), foldersOf(await locateModel(model)).base);
  const script = fileURLToPath(new URL("schema-peer.js", import.meta.url));
  const command = [process.execPath, script, gguf, String(threads), await cachedNodeLlamaCpp()];
  const generator = await loadGenerator(model, { threads, weightType: "int8", prefixCacheTokens: 0 });
  const peer = new Contender("node-llama-cpp", command, TUNED_MALLOC);
  const ours =
    (options: (turn: Turn) => GenerationOptions): Writer =>
    async (turn) => {
      const [{ ids, ...request }, start] = [turn, performance.now()];
      const { tokens, stats, text } = await generator.generate(ids, { ...request, ignoreEos: true, ...options(turn) });
      return { tokens: tokens.length, wholeMs: performance.now() - start, writingMs: 1000 * stats.decodeSeconds, text };
    };
  const turnOf = async ({ prompt, schema }: typeof RECORD): Promise<Pick<Turn, "ids" | "schema">> => ({
    ids: await generator.encode([{ role: "user", content: prompt }]),
    schema,
  });
  const theirs = { "node-llama-cpp": (turn: Turn) => peer.ask<Timing>(turn) };
  try {
    console.log(`\n${model} with a schema: ${rounds} rounds, ${threads} threads. Medians, and the range of the ratio.`);
    console.log(
      "A sampled token, with / without the schema, which is compiled anew for each reply, and with no drafts:",
    );
    const sampling = { offramp: ours(({ seed }) => ({ mode: "full", cacheSalt: String(seed) })), ...theirs };
    const story = { ...(await turnOf(STORY)), maxTokens: STORY_TOKENS, temperature: 0.7 };
    for (const [name, held, free] of await race(sampling, story, rounds))
      console.log(`  ${name.padEnd(20)}${compare(held, free, ({ writingMs, tokens }) => writingMs / (tokens - 1))}`);

    console.log("A record, without / with the schema:");
    const writers = {
      offramp: ours(() => ({})),
      "offramp, no lookup": ours(() => ({ promptLookup: false })),
      ...theirs,
    };
    const record = { ...(await turnOf(RECORD)), maxTokens: 200, temperature: 0 };
    for (const [name, held, free] of await race(writers, record, rounds)) {
      console.log(`  ${name.padEnd(20)}${held[0]?.tokens} tokens: ${JSON.stringify(held[0]?.text)}`);
      console.log(`    with its prompt of ${record.ids.length}: ${compare(free, held, ({ wholeMs }) => wholeMs)}`);
      console.log(`    from its first token: ${compare(free, held, ({ writingMs }) => writingMs)}`);
    }
  } finally {
    await Promise.all([generator.dispose(), peer.close()]);
  }
}
