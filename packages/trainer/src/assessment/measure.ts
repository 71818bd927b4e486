import { type Calibration, isEnoughTimed, type ModeSpeed, type Speed } from "@offramp/report";
import { type Generation, type TextGenerator, UNFILTERED } from "@offramp/text-generation";
import { type HeldOutSequence, promptOf } from "../feeds/held-out.js";
import type { Watching } from "./calibrate.js";
import { verdictOf } from "./verdict.js";

/** Greedy replies fall into loops, which exits predict unusually well. */
const TEMPERATURE = 0.7;
const MOST_PROMPTS = 12;
/** While a verdict is open and there is time, the prompts are used again with other seeds, up to so many in all. */
const MOST_ROUNDS = 48;
/** Replies are cut short so that about this many prompts fit in the time. */
const FEWEST_PROMPTS = 4;
/** Other thresholds are timed only if that leaves replies of the `usual` length. */
const REPLY_TOKENS = { least: 8, usual: 32, most: 96 } as const;

type Trial = Pick<ModeSpeed, "mode" | "threshold" | "disagreement" | "isDefault"> & { readonly replies: Generation[] };

function trialsOf({ calibrated, landmarks }: Calibration): Trial[] {
  const verified = (["full", "speculative"] as const).map((mode) => ({ mode, disagreement: 0, isDefault: true }));
  const early = landmarks.map(({ threshold, disagreement }) => ({
    ...{ mode: "early-exit" as const, threshold, disagreement },
    isDefault: threshold === calibrated?.threshold,
  }));
  return [...verified, ...early].map((trial) => ({ ...trial, replies: [] }));
}

function sum(replies: readonly Generation[], amountOf: (reply: Generation) => number): number {
  return replies.reduce((total, reply) => total + amountOf(reply), 0);
}

function tokensPerSecondOf(replies: readonly Generation[]): number {
  return sum(replies, ({ tokens }) => tokens.length - 1) / sum(replies, ({ stats }) => stats.decodeSeconds);
}

function speedOf({ replies, ...trial }: Trial, full: Trial): ModeSpeed {
  const tokensPerSecond = tokensPerSecondOf(replies);
  const speedUp = tokensPerSecond / tokensPerSecondOf(full.replies);
  const each = replies.map(
    (reply, at) => tokensPerSecondOf([reply]) / tokensPerSecondOf([full.replies[at] as Generation]),
  );
  const tokens = replies.flatMap((reply) => reply.tokens);
  const isEnough = isEnoughTimed({ prompts: replies.length, tokens: tokens.length });
  const drafted = sum(replies, ({ stats }) => stats.drafted);
  return {
    ...{ ...trial, tokensPerSecond, speedUp, pays: isEnough ? verdictOf(speedUp, each) : null },
    fromExits: tokens.filter(({ exit }) => exit !== null).length / tokens.length,
    acceptance: drafted > 0 ? sum(replies, ({ stats }) => stats.accepted) / drafted : undefined,
    sample: (replies[0] as Generation).tokens.map(({ text, exit }) => ({ text, exit })),
  };
}

/** The sequences with room for a timed reply. One ends where its sequence does, within the length that was trained on. */
export function timeable(sequences: readonly HeldOutSequence[]): HeldOutSequence[] {
  return sequences.filter((sequence) => sequence.tokens.length - promptOf(sequence).length >= 2).slice(0, MOST_PROMPTS);
}

/** Times every mode on one prompt after another, so that a change in the machine's load falls on all of them alike. */
export async function measureSpeed(
  generator: TextGenerator,
  calibration: Calibration,
  sequences: readonly HeldOutSequence[],
  { seconds, signal, onProgress }: Watching & { readonly seconds: number },
): Promise<Omit<Speed, "samplePrompt">> {
  const started = performance.now();
  const spent = (): number => (performance.now() - started) / 1000 / seconds;
  const reply = ({ mode, threshold }: Trial, seed: number, mostTokens: number): Promise<Generation> => {
    const sequence = sequences[seed % sequences.length] as HeldOutSequence;
    const prompt = promptOf(sequence);
    const maxTokens = Math.min(mostTokens, sequence.tokens.length - prompt.length);
    const fixed = { ...UNFILTERED, stop: [], promptLookup: false, temperature: TEMPERATURE, ignoreEos: true };
    return generator.generate(prompt, { ...fixed, mode, threshold, seed, maxTokens, signal });
  };

  const all = trialsOf(calibration);
  const defaults = all.filter(({ isDefault }) => isDefault);
  const warmUps: Generation[] = [];
  for (const trial of defaults) warmUps.push(await reply(trial, 0, REPLY_TOKENS.least));
  const affordable = ({ length }: readonly Trial[]): number =>
    Math.floor((seconds * tokensPerSecondOf(warmUps)) / (length * FEWEST_PROMPTS));
  const trials = affordable(all) >= REPLY_TOKENS.usual ? all : defaults;
  const replyTokens = Math.max(REPLY_TOKENS.least, Math.min(REPLY_TOKENS.most, affordable(trials)));
  const full = trials[0] as Trial;
  const isOpen = (): boolean => defaults.some((trial) => speedOf(trial, full).pays === null);

  let prompts = 0;
  do {
    // Each mode takes its turn at going first.
    for (const turn of trials.keys()) {
      const trial = trials[(prompts + turn) % trials.length] as Trial;
      trial.replies.push(await reply(trial, prompts, replyTokens));
      onProgress(Math.min(1, Math.max(spent(), (prompts + (turn + 1) / trials.length) / sequences.length)));
    }
    prompts++;
  } while (spent() < 1 && (prompts < sequences.length || (prompts < MOST_ROUNDS && isOpen())));

  return {
    ...{ device: generator.device, temperature: TEMPERATURE, seconds, prompts },
    tokens: sum(full.replies, ({ tokens }) => tokens.length),
    modes: trials.map((trial) => speedOf(trial, full)),
  };
}
