// What a run and a dry run show of their data.

import {
  type Corpus,
  type Example,
  type ExampleSplit,
  markedExample,
  type ShownExample,
  shownExample,
  type TokenStream,
} from "@offramp/data";
import type { Tokenizer } from "@offramp/tokenizer";
import { windowsIn } from "./feed.js";

export interface DataSummary {
  /** These three count examples or, of plain text, sequences. */
  readonly train: number;
  readonly validation: number;
  readonly test: number;
  /** The first few. */
  readonly examples: ShownExample[];
  /** The very first on one line, with its learnt spans marked. */
  readonly shown: string;
}

const SHOWN_SEQUENCES = 3;

function firstOf(tokenizer: Tokenizer, first: readonly Example[]): Pick<DataSummary, "examples" | "shown"> {
  const examples = first.map((example) => shownExample(tokenizer, example));
  return { examples, shown: markedExample(tokenizer, first[0] as Example) };
}

export function exampleSummary(tokenizer: Tokenizer, { train, validation, test, first }: ExampleSplit): DataSummary {
  return { train: train.length, validation: validation.length, test: test?.length ?? 0, ...firstOf(tokenizer, first) };
}

export function textSummary(
  tokenizer: Tokenizer,
  { train, validation, test }: Pick<Corpus, "train" | "validation" | "test">,
  sequenceLength: number,
): DataSummary {
  const count = (stream: TokenStream | undefined): number => (stream ? windowsIn(stream, sequenceLength) : 0);
  const first = Array.from({ length: Math.min(SHOWN_SEQUENCES, count(train)) }, (_, at) => ({
    tokens: train.read(at * sequenceLength, sequenceLength + 1),
    isReply: new Uint8Array(sequenceLength + 1).fill(1, 1),
  }));
  return { train: count(train), validation: count(validation), test: count(test), ...firstOf(tokenizer, first) };
}
