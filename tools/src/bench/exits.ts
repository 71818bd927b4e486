import { cpus } from "node:os";
import { locateModel, openTokenizer } from "@offramp/models";
import { formatTable } from "@offramp/terminal";
import { type GenerationOptions, loadGenerator } from "@offramp/text-generation";
import { EXIT_PROMPTS } from "./exits/prompts.js";
import { thresholdsOf } from "./exits/thresholds.js";
import { interleave } from "./interleave.js";
import { formatRange, median, ratiosOf } from "./statistics.js";

const NEW_TOKENS = 128;
const WARM_UP_TOKENS = 16;
const REPEAT_TOKENS = 8;
const TEMPERATURES: readonly number[] = [0, 0.7];

interface Mode {
  readonly name: string;
  readonly options: GenerationOptions;
}

interface Turn {
  readonly ids: readonly number[];
  readonly seconds: number;
  readonly drafted: number;
  readonly accepted: number;
}

/** How many tokens come before the first sequence of `REPEAT_TOKENS` that has already occurred. */
function lengthBeforeRepeat(ids: readonly number[]): number {
  const seen: Set<string> = new Set();
  for (let start = 0; start + REPEAT_TOKENS <= ids.length; start++) {
    const sequence = ids.slice(start, start + REPEAT_TOKENS).join();
    if (seen.has(sequence)) return start;
    seen.add(sequence);
  }
  return ids.length;
}

function rowOf({ name }: Mode, turns: readonly Turn[], full: readonly Turn[]): Record<string, string> {
  const sum = (all: readonly Turn[], amountOf: (turn: Turn) => number): number =>
    all.reduce((total, turn) => total + amountOf(turn), 0);
  // A reply is timed from its first token to its last.
  const rateOf = (all: readonly Turn[]): number =>
    sum(all, ({ ids }) => ids.length - 1) / sum(all, ({ seconds }) => seconds);
  const ratios = ratiosOf(
    turns.map((turn) => rateOf([turn])),
    full.map((turn) => rateOf([turn])),
  );
  const drafted = sum(turns, (turn) => turn.drafted);
  const same = turns.filter(({ ids }, prompt) => ids.join() === full[prompt]?.ids.join()).length;
  return {
    mode: name,
    tokens: String(sum(turns, ({ ids }) => ids.length)),
    "tokens/s": rateOf(turns).toFixed(1),
    "speed-up": (rateOf(turns) / rateOf(full)).toFixed(2),
    "by prompt": `${median(ratios).toFixed(2)} (${formatRange(ratios)})`,
    accepted: drafted > 0 ? `${((100 * sum(turns, (turn) => turn.accepted)) / drafted).toFixed(0)}%` : "-",
    "same replies": `${same}/${turns.length}`,
  };
}

async function benchRun(run: string, threads: number, texts: readonly string[]): Promise<void> {
  const modes: Mode[] = [
    { name: "full", options: { mode: "full" } },
    { name: "speculative", options: { mode: "speculative" } },
    { name: "speculative with lookup", options: { mode: "speculative", promptLookup: true } },
    { name: "lookup alone", options: { mode: "speculative", promptLookup: true, exits: [] } },
    ...(await thresholdsOf(run)).map(
      ({ name, threshold }): Mode => ({ name, options: { mode: "early-exit", threshold } }),
    ),
  ];
  const isChat = (await openTokenizer(await locateModel(run, { tokenizerOnly: true }))).hasChatTemplate;
  const generator = await loadGenerator(run, { device: "cpu", threads });
  try {
    const reply = async ({ options }: Mode, seed: number, temperature: number, maxTokens: number): Promise<Turn> => {
      const text = texts[seed] as string;
      const prompt = isChat ? [{ role: "user", content: `Continue this text at length.\n\n${text}` }] : text;
      const request = { promptLookup: false, ignoreEos: true, seed, temperature, maxTokens, ...options };
      const { tokens, stats } = await generator.generate(prompt, request);
      return { ...stats, ids: tokens.map(({ id }) => id), seconds: stats.decodeSeconds };
    };
    for (const mode of modes) await reply(mode, 0, 0, WARM_UP_TOKENS);
    for (const temperature of TEMPERATURES) {
      const turns = await interleave(modes, texts.length, async (mode, prompt) => {
        const whole = await reply(mode, prompt, temperature, NEW_TOKENS);
        const length = temperature === 0 ? Math.max(2, lengthBeforeRepeat(whole.ids)) : whole.ids.length;
        // A loop is easy to predict, so a reply that has one is timed again without it.
        return length < whole.ids.length ? reply(mode, prompt, temperature, length) : whole;
      });
      const sampling = temperature === 0 ? "greedy, cut at the first repeat" : `temperature ${temperature}`;
      console.log(
        `\n${run}: ${texts.length} prompts, ${sampling}, ${generator.weightType}, ${threads} threads, ${cpus()[0]?.model}`,
      );
      const rows = modes.map((mode, index) => rowOf(mode, turns[index] as Turn[], turns[0] as Turn[]));
      console.log(formatTable(Object.keys(rows[0] ?? {}), rows.map(Object.values)));
    }
  } finally {
    await generator.dispose();
  }
}

/** Times each decoding mode of some finished runs against `full`, in turns on each of the first `prompts` prompts. */
export async function benchExits(
  runs: readonly string[],
  threads: number,
  prompts: number = EXIT_PROMPTS.length,
): Promise<void> {
  for (const run of runs) await benchRun(run, threads, EXIT_PROMPTS.slice(0, prompts));
}
