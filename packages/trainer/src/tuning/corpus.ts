import { InputError } from "@offramp/base";
import { type Corpus, type Example, type ExampleSplit, type TokenStream, tokensIn } from "@offramp/data";
import type { FrozenModel } from "@offramp/models";
import { rulesOf } from "../config/beginning.js";
import { readExamples } from "../feeds/examples.js";
import { openText, type Reader } from "../feeds/reading.js";
import { type DataSummary, exampleSummary } from "../feeds/summary.js";
import type { ShapedTuning } from "./resolve.js";

export interface TuningCorpus extends Pick<Corpus, "train" | "validation" | "hash"> {
  /** If the data is prompts and replies. */
  readonly examples?: DataSummary;
}

function streamOf(examples: readonly Example[]): TokenStream {
  const all = new Int32Array(tokensIn(examples));
  let end = 0;
  for (const { tokens } of examples) {
    all.set(tokens, end);
    end += tokens.length;
  }
  return { length: all.length, read: (start, count) => all.slice(start, start + count), close: () => {} };
}

/** The examples end to end, as the model would meet them. Exits learn from the prompts too. */
function corpusOfExamples(split: ExampleSplit, run: Reader, config: ShapedTuning, base: FrozenModel): TuningCorpus {
  const { seqLength: sequenceLength } = config.training;
  const [train, validation] = [[...split.train], [...split.validation]];
  while (
    rulesOf(run.beginning).topsUpValidation &&
    !config.valData &&
    tokensIn(validation) <= sequenceLength &&
    train.length > 0
  )
    validation.push(train.pop() as Example);
  if (Math.min(tokensIn(train), tokensIn(validation)) <= sequenceLength) {
    throw new InputError(
      `Training and validation each need more than ${sequenceLength} tokens. Add records, or lower \`training.seqLength\`.`,
    );
  }
  const first = split.first.map(({ tokens, isReply }) => ({ tokens, isReply: isReply.map(() => 1) }));
  const examples = exampleSummary(base.tokenizer, { ...split, train, validation, first });
  return { train: streamOf(train), validation: streamOf(validation), hash: split.hash, examples };
}

/** Nothing if the model is to write its own text. */
export async function openTuningCorpus(
  run: Reader,
  config: ShapedTuning,
  base: FrozenModel,
): Promise<TuningCorpus | undefined> {
  const sequenceLength = config.training.seqLength;
  const limits = { sequenceLength, longest: Number.POSITIVE_INFINITY, leastValidationTokens: sequenceLength };
  const split = await readExamples(run, config, base, base.config, limits);
  if (split) return corpusOfExamples(split, run, config, base);
  return config.data && openText(run, config, sequenceLength, base.tokenizer);
}
