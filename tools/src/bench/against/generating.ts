// The tokens and the speeds of prefill and decoding, in `pnpm bench against`.
import type { WeightType } from "@offramp/kernels";
import type { GenerationOptions } from "@offramp/text-generation";
import type { Contender } from "../contender.js";
import {
  ask,
  type Comparison,
  compareSpeeds,
  exitsOf,
  type Job,
  largestDifference,
  type Sides,
  unlessRefused,
  type Written,
  withSides,
} from "./sides.js";

type Request = GenerationOptions & { readonly prompt: string };

/** About 24 tokens, so that the reply runs into a second block of the cache. */
const PROMPT = "The river runs to the sea, and the sea is never full. When the old fisherman came home that night, he";
/** A model goes on repeating it, even when sampling, so lookup has something to draft. */
const REPEATS = `${"The river runs to the sea. ".repeat(4)}The`;
const MASKED =
  "Paris is the [MASK] of France. The river [MASK] to the sea, and [MASK] sea is never [MASK]. [SEP] " +
  "She opened the [MASK] and saw [MASK] old [MASK], who [MASK] asleep.";
const REPLY: Request = { prompt: PROMPT, maxTokens: 16, ignoreEos: true, topLogprobs: 3 };

const GREEDY: GenerationOptions = { temperature: 0 };
const SAMPLED: GenerationOptions = {
  ...{ temperature: 0.9, topK: 40, topP: 0.9, seed: 1 },
  // GPT-2's logits are near -100, so a larger factor would forbid every repeat.
  ...{ repetitionPenalty: 1.02, presencePenalty: 0.2, frequencyPenalty: 0.1 },
};

/** The shallowest exit's drafts cost the least, so they are the likeliest to be checked. */
const DRAFTING_EXIT = 1;
const SPECULATIVE: Request = { prompt: REPEATS, mode: "speculative", exits: [DRAFTING_EXIT] };
/**
 * An untrained exit's drafts are seldom worth checking, and at usual temperatures lookup makes most. Near 0 the exit
 * is sure of its own, which are checked and mostly refused. At 1000 the noise decides, which the exit shares with the
 * full model, so they stand.
 */
const EXIT_DRAFT_TEMPERATURES: readonly number[] = [0.001, 1000];

const THRESHOLD_TRIES = 10;
/** An exit that has not paid is asked about once in 100 tokens at worst, and has to be right a few times. */
const DRAFTING_TRIES = 30;
const WARM_UP_TURNS = 2;
const SECONDS_FOR_A_SPEED = 7;

/** `early-exit` is left without a threshold. */
function casesOf({ layers, isBert }: Comparison["model"]): Record<string, Request> {
  const modes: Record<string, GenerationOptions> = {
    full: { mode: "full", promptLogprobs: !isBert },
    "early-exit": { mode: "early-exit", exits: exitsOf(layers) },
    speculative: isBert ? { mode: "speculative" } : SPECULATIVE,
  };
  const cases: Record<string, Request> = {};
  const reply = isBert ? { ...REPLY, prompt: MASKED } : REPLY;
  for (const [name, mode] of Object.entries(modes)) {
    cases[`${name}, greedy`] = { ...reply, ...mode, ...GREEDY };
    cases[`${name}, sampled`] = { ...reply, ...mode, ...SAMPLED };
  }
  const byExit = { ...SPECULATIVE, ...REPLY, promptLookup: false, topK: 0, topP: 1, seed: 1 };
  for (const temperature of isBert ? [] : EXIT_DRAFT_TEMPERATURES)
    cases[`speculative, no lookup, temperature ${temperature}`] = { ...byExit, temperature };
  return cases;
}

const earlyCount = ({ tokens }: Written): number => tokens.filter(({ source }) => source === "early").length;

/** Bisects for a threshold at which the earlier side lets some tokens exit and, if it can, not all. */
async function withThreshold([earlier]: Sides, request: Request): Promise<Request> {
  if (request.mode !== "early-exit") return request;
  let [low, high] = [0, 1];
  for (let tried = 0; tried < THRESHOLD_TRIES; tried++) {
    const threshold = (low + high) / 2;
    const written = await ask<Written>(earlier, { ...request, threshold });
    const early = earlyCount(written);
    if (early > 0 && early < written.tokens.length) return { ...request, threshold };
    if (early === 0) high = threshold;
    else low = threshold;
  }
  return { ...request, threshold: low };
}

/** Whether a reply is drafted depends on recent timings, though its tokens do not, so one with no draft is asked again. */
async function write(side: Contender, request: Request, mustDraft: boolean): Promise<Written> {
  for (let tried = 1; ; tried++) {
    const written = await ask<Written>(side, request);
    if (!mustDraft || written.stats.drafted > 0 || tried === DRAFTING_TRIES) return written;
  }
}

/** Which tokens were drafted depends on timings, but which left early does not. */
const outcomeOf = ({ tokens, text }: Written): string =>
  JSON.stringify([text, tokens.map(({ id, source, exit }) => [id, source === "early" && exit])]);

const logprobsOf = ({ prompt = [], tokens }: Written): number[] =>
  [...prompt.slice(1), ...tokens].flatMap((one) => [one, ...(one.top ?? [])].map(({ logprob }) => logprob as number));

async function compareCase({ model, results }: Comparison, sides: Sides, label: string, given: Request): Promise<void> {
  const request = await withThreshold(sides, given);
  // One pass of BERT's leaves nothing to draft.
  const [drafts, exits] = [request.mode === "speculative" && !model.isBert, request.mode === "early-exit"];
  const [theirs, ours] = [await write(sides[0], request, drafts), await write(sides[1], request, drafts)];
  const failures = {
    "the tokens differ": outcomeOf(theirs) !== outcomeOf(ours),
    "no token was written": ours.tokens.length === 0,
    "no token left early": exits && earlyCount(ours) === 0,
    "a side never drafted": drafts && [theirs, ours].some(({ stats }) => stats.drafted === 0),
  };
  const kept = ({ stats }: Written): string => `${stats.accepted} of ${stats.drafted}`;
  results.push({
    label,
    largestDifference: largestDifference(logprobsOf(theirs), logprobsOf(ours)),
    detail: [
      `wrote ${ours.tokens.length} tokens`,
      ...(exits ? [`${earlyCount(ours)} early at ${request.threshold}`] : []),
      ...(drafts ? [`${kept(ours)} drafts kept, and earlier ${kept(theirs)}`] : []),
    ].join(", "),
    failure: Object.entries(failures).find(([, hasFailed]) => hasFailed)?.[0],
  });
}

async function compareGeneratingSpeeds(comparison: Comparison, sides: Sides, weightType: WeightType): Promise<void> {
  const { layers, isBert } = comparison.model;
  const full: Request = { ...GREEDY, prompt: PROMPT, mode: "full", maxTokens: 12, ignoreEos: true };
  // The modes add the same work whatever the weights, and it shows most with the default type's quick passes.
  const modes = weightType === "int8" && {
    "decoding, speculative": { ...full, ...SPECULATIVE, maxTokens: 24 },
    "decoding, early-exit": await withThreshold(sides, { ...full, mode: "early-exit", exits: exitsOf(layers) }),
  };
  const requests: Record<string, Request> = isBert
    ? { "filling masks": { ...full, prompt: MASKED } }
    : { prefill: { ...full, prompt: PROMPT.repeat(3), maxTokens: 1 }, decoding: full, ...modes };
  for (const [name, request] of Object.entries(requests)) {
    const time = name.startsWith("decoding") ? "secondsAfterFirst" : "seconds";
    const takeTurn = async (side: Contender): Promise<number> => (await ask<Written>(side, request))[time];
    for (const side of sides) for (let turn = 0; turn < WARM_UP_TURNS; turn++) await takeTurn(side);
    await compareSpeeds(comparison, sides, { label: `${weightType}, ${name}`, seconds: SECONDS_FOR_A_SPEED }, takeTurn);
  }
}

/** Loads the model once on each side. */
export function compareGenerating(
  comparison: Comparison,
  weightType: WeightType,
  wanted: { tokens: boolean; speeds: boolean },
): Promise<void> {
  const { model, threads } = comparison;
  const exits = [...new Set([DRAFTING_EXIT, ...exitsOf(model.layers)])];
  // With no prefix cache, so that a prompt that comes twice is read twice.
  const options = { weightType, threads, exits, prefixCacheTokens: 0 };
  const job: Job = { kind: "generate", model: model.folder, options };
  return withSides(
    comparison,
    weightType,
    () => job,
    async (sides) => {
      for (const [name, request] of wanted.tokens ? Object.entries(casesOf(model)) : []) {
        const label = `${weightType}, ${name}`;
        await unlessRefused(label, () => compareCase(comparison, sides, label, request));
      }
      if (wanted.speeds) await compareGeneratingSpeeds(comparison, sides, weightType);
    },
  );
}
