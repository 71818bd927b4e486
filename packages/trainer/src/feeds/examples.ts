// Prompts and replies, of which only the replies are learnt. They are held in memory, at five bytes a token.
import { createHash } from "node:crypto";
import {
  type Example,
  examplesOf,
  groupedByLength,
  packed,
  paddedBatch,
  sharesOf,
  shuffledSample,
} from "@offramp/data/internal";
import type { TokenBatch } from "@offramp/early-exit";
import { InputError } from "@offramp/kernels/internal";
import type { LoadedModel } from "@offramp/models";
import type { HeldOutSequence } from "../assessment/held-out.js";
import { DEFAULT_VAL_FRACTION } from "../config/data.js";
import { refuseIf } from "../config/refuse.js";
import { type Reading, readExchanges } from "./exchanges.js";
import { BATCH_TOKENS, bytesScoredIn, type Feed, formatCount, type HeldOutSet } from "./feed.js";

/** The default fraction leaves a small file too few to judge by, so it holds out the lesser of these. */
const USUAL_VALIDATION = { records: 16, share: 0.1 };

type Text = Omit<LoadedModel, "model">;

export interface ExampleSources extends Reading {
  readonly data: readonly string[];
  readonly valData?: readonly string[] | undefined;
  readonly testData?: readonly string[] | undefined;
  readonly valFraction: number;
  readonly split?: readonly number[] | undefined;
  readonly splitFile?: string | undefined;
  readonly dataWeights?: readonly number[] | undefined;
  readonly seed: number;
  /** The most tokens that the model may read of one. */
  readonly longest: number;
}

export interface ExampleSplit {
  readonly train: readonly Example[];
  readonly validation: readonly Example[];
  readonly test: readonly Example[] | undefined;
  readonly skipped: number;
  readonly hash: string;
}

function hashOf(...parts: (readonly Example[])[]): string {
  const hash = createHash("sha256");
  for (const examples of parts) {
    for (const { tokens, isReply } of examples)
      hash.update(Int32Array.of(examples.length, tokens.length)).update(tokens).update(isReply);
  }
  return hash.digest("hex");
}

/** A record may make several examples, which stay on one side of a split. */
export async function readExamples({ tokenizer, endTokens }: Text, sources: ExampleSources): Promise<ExampleSplit> {
  const { longest, seed, valData, testData, valFraction, split } = sources;
  refuseIf(
    sources.splitFile,
    "--split-file is for plain text. Examples are split by --seed, or by --val-data and --test-data.",
  );
  refuseIf(sources.dataWeights, "--data-weights is for plain text. An epoch takes every example once.");
  const shares = sharesOf({ validationFraction: valFraction, split, validationPaths: valData, testPaths: testData });
  let skipped = 0;
  const read = async (paths: readonly string[], heldOut: readonly string[] = []): Promise<Example[][]> => {
    const found = await readExchanges(paths, { ...sources, heldOut }, (exchange) => {
      const examples = examplesOf(tokenizer, endTokens, exchange);
      const length = Math.max(...examples.map(({ tokens }) => tokens.length - 1));
      if (length > longest)
        throw new InputError(
          `it has ${length} tokens, but a sequence holds ${longest}. Shorten it, or raise --seq-length if the model's context allows.`,
        );
      return examples;
    });
    skipped += found.skipped;
    return found.items;
  };
  const all = await read(sources.data, [...(valData ?? []), ...(testData ?? [])]);
  const records = all.map((_, at) => all[shuffledSample(at, all.length, seed)] as Example[]);
  const part = async (
    paths: readonly string[] | undefined,
    share: number,
    least: number,
  ): Promise<Example[] | undefined> => {
    if (paths) return (await read(paths)).flat();
    return share > 0 ? records.splice(0, Math.max(1, least, Math.round(share * all.length))).flat() : undefined;
  };
  const isDefault = !split && valFraction === DEFAULT_VAL_FRACTION;
  const usual = isDefault ? Math.min(USUAL_VALIDATION.records, Math.floor(USUAL_VALIDATION.share * all.length)) : 0;
  const [validation = [], test] = [await part(valData, shares.validation, usual), await part(testData, shares.test, 0)];
  const train = records.flat();
  if (train.length === 0)
    throw new InputError(
      `The data has only ${all.length} records, and none is left to train on. Add some, or give --val-data.`,
    );
  return { train, validation, test, skipped, hash: hashOf(train, validation) };
}

export const tokensIn = (examples: readonly Example[]): number =>
  examples.reduce((sum, { tokens }) => sum + tokens.length, 0);

function exampleSet({ tokenizer, endTokens }: Text, all: readonly Example[], maxTokens: number): HeldOutSet {
  let room = maxTokens;
  const examples = all
    .filter(({ tokens }) => {
      room -= tokens.length;
      return room + tokens.length > 0;
    })
    .sort((one, other) => other.tokens.length - one.tokens.length);
  function* batches(shares: number): Iterable<TokenBatch> {
    for (let first = 0; first < examples.length; ) {
      const count = shares * Math.ceil(BATCH_TOKENS / (examples[first] as Example).tokens.length);
      yield paddedBatch(examples.slice(first, first + count));
      first += count;
    }
  }
  return { batches, bytes: bytesScoredIn(batches(1), tokenizer, endTokens) };
}

/** Each example's last reply, after all that leads to it. */
function lastReplies(examples: readonly Example[]): HeldOutSequence[] {
  return examples.map(({ tokens, isReply }) => ({
    tokens: tokens.subarray(0, -1),
    promptLength: isReply.lastIndexOf(0) + 1,
  }));
}

export function exampleFeed(
  text: Text,
  { train, validation, test, skipped, hash }: ExampleSplit,
  {
    packing,
    valTokens,
    training,
  }: { packing: boolean; valTokens: number; training: { seqLength: number; batchSize: number; seed: number } },
): Feed {
  const { seqLength, batchSize, seed } = training;
  const replyTokens = train.reduce((sum, { isReply }) => sum + isReply.reduce((count, one) => count + one, 0), 0);
  return {
    ...(packing ? packed(train, seqLength, seed) : groupedByLength(train, batchSize, seed)),
    ...{ tokenizer: text.tokenizer, hash, sequenceLength: seqLength },
    description:
      `${formatCount(train.length)} training and ${formatCount(validation.length)} validation examples; ` +
      `${formatCount(replyTokens)} of the ${formatCount(tokensIn(train))} training tokens are replies${skipped > 0 ? `; ${formatCount(skipped)} bad records skipped` : ""}`,
    validation: exampleSet(text, validation, valTokens),
    test: test && { hash: hashOf(test), open: () => exampleSet(text, test, Number.POSITIVE_INFINITY) },
    heldOut: () => lastReplies(validation),
    close: () => {},
  };
}
