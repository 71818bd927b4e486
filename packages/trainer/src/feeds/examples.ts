// Prompts and replies, of which only the replies are learnt.

import { formatCount, refuseIf } from "@offramp/base";
import {
  type ExampleList,
  type ExampleOptions,
  type ExampleSplit,
  type ExampleSplitOptions,
  findExamples,
  groupedByLength,
  lastReplyOf,
  packed,
  paddedBatch,
  sliceList,
  splitExamples,
  tokensIn,
} from "@offramp/data";
import type { TokenBatch } from "@offramp/early-exit";
import type { LoadedModel } from "@offramp/models";
import type { TransformerConfig } from "@offramp/transformer";
import { rulesOf } from "../config/beginning.js";
import { DEFAULT_VAL_FRACTION } from "../config/data.js";
import type { WholeConfig } from "../config/resolve.js";
import { BATCH_TOKENS, bytesScoredIn, type Feed, type HeldOutSet } from "./feed.js";
import type { HeldOutSequence } from "./held-out.js";
import { corpusOptions, type DataConfig, type Reader } from "./reading.js";

/** The default fraction leaves a small file too few to judge by, so it holds out the lesser of these. */
const USUAL_VALIDATION = { records: 16, share: 0.1 };
/** Samples and timings take their prompts from the first held-out examples, however few tokens are calibrated on. */
const LEAST_HELD_OUT = 256;

type Text = Omit<LoadedModel, "model">;
type Limits = Pick<ExampleSplitOptions, "longest" | "leastValidationTokens" | "begunWith" | "repliesOptional"> & {
  sequenceLength: number;
  /** How many of the records to hold out by default, at least, if their replies are labels. */
  leastLabelled?: (records: number) => number;
};

/** A run's examples, which are open until it ends, or, if its data is plain text, nothing. */
export async function readExamples(
  run: Reader,
  config: DataConfig & Omit<ExampleOptions, "now" | "rules">,
  text: Text,
  { objective }: TransformerConfig,
  limits: Limits,
): Promise<ExampleSplit | undefined> {
  const { data, promptField, replyField, systemField, ignoreFields, format, split, valFraction } = config;
  if (!data) return undefined;
  const options = {
    ...corpusOptions(run, config, limits.sequenceLength),
    ...{ promptField, replyField, systemField, ignoreFields, format, now: new Date(run.beginning.began), ...limits },
  };
  const files = await findExamples(options);
  if (!files) return undefined;
  refuseIf(
    objective !== "next-token",
    "A BERT or GLM model learns from plain text, not from prompts and replies. Name their text with `textField`.",
  );
  const isUsual = !split && valFraction === DEFAULT_VAL_FRACTION;
  const leastValidation = (records: number, areLabelled: boolean): number => {
    const usual = Math.min(USUAL_VALIDATION.records, Math.floor(USUAL_VALIDATION.share * records));
    return isUsual ? Math.max(usual, (areLabelled && limits.leastLabelled?.(records)) || 0) : 0;
  };
  const endTokens = text[rulesOf(run.beginning).endTokens];
  const mayHoldNone = isUsual && limits.leastValidationTokens === undefined;
  const examples = await splitExamples({ tokenizer: text.tokenizer, endTokens }, files, {
    ...options,
    leastValidation,
    mayHoldNone,
  });
  run.defer(() => examples.close());
  if (examples.validation.length === 0)
    run.hooks.onNotice?.(
      "The data has too few different examples to hold one out, so validation scores what is trained on.",
    );
  return examples;
}

function exampleSet({ tokenizer, endTokens }: Text, { lengths, at }: ExampleList, maxTokens: number): HeldOutSet {
  const indices: number[] = [];
  const lengthOf = (index: number): number => lengths[index] as number;
  for (let index = 0, room = maxTokens; index < lengths.length && room > 0; room -= lengthOf(index++))
    indices.push(index);
  indices.sort((one, other) => lengthOf(other) - lengthOf(one));
  function* batches(shares: number): Iterable<TokenBatch> {
    for (let first = 0; first < indices.length; ) {
      const count = shares * Math.ceil(BATCH_TOKENS / lengthOf(indices[first] as number));
      yield paddedBatch(indices.slice(first, first + count).map(at));
      first += count;
    }
  }
  return { batches, bytes: bytesScoredIn(batches(1), tokenizer, endTokens) };
}

/** The last reply of each of the first examples, after all that leads to it. */
function lastReplies(examples: ExampleList, maxTokens: number): HeldOutSequence[] {
  const sequences: HeldOutSequence[] = [];
  let room = maxTokens;
  for (const example of examples) {
    if (room <= 0 && sequences.length >= LEAST_HELD_OUT) break;
    const { start, end } = lastReplyOf(example);
    sequences.push({ tokens: example.tokens.subarray(0, end - 1), promptLength: start });
    room -= end - start;
  }
  return sequences;
}

export function exampleFeed(
  text: Text,
  { train, validation, test, replyTokens, skipped, hash, testHash }: ExampleSplit,
  { packing, valTokens, training }: WholeConfig & { readonly packing: boolean },
  mostValidated?: number,
): Feed {
  const { seqLength, batchSize, seed } = training;
  const scored = validation.length > 0 ? validation : train;
  return {
    ...(packing ? packed(train, seqLength, seed) : groupedByLength(train, batchSize, seed)),
    ...{ tokenizer: text.tokenizer, hash, sequenceLength: seqLength },
    description:
      `${formatCount(train.length)} training and ${formatCount(validation.length)} validation examples; ` +
      `${formatCount(replyTokens)} of the ${formatCount(tokensIn(train))} training tokens are replies${skipped > 0 ? `; ${formatCount(skipped)} bad records skipped` : ""}`,
    validation: exampleSet(text, sliceList(scored, 0, mostValidated), valTokens),
    test: test && { hash: testHash, open: () => exampleSet(text, test, Number.POSITIVE_INFINITY) },
    heldOut: (maxTokens) => lastReplies(scored, maxTokens),
  };
}
