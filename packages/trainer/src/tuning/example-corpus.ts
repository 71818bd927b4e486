import { InputError } from "@offramp/base";
import { type Corpus, type Example, type ExampleSplit, openCorpus, type TokenStream, tokensIn } from "@offramp/data";
import { corpusOptions } from "../corpus-options.js";
import { readExamples } from "../feeds/examples.js";
import { type DataSummary, exampleSummary } from "../feeds/summary.js";
import type { RunHooks } from "../run.js";
import type { TuningPlan } from "./plan.js";

export interface TuningCorpus extends Pick<Corpus, "train" | "validation" | "hash" | "close"> {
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
function corpusOfExamples(split: ExampleSplit, { config, base, beginning }: TuningPlan): TuningCorpus {
  const { seqLength } = config.training;
  const [train, validation] = [[...split.train], [...split.validation]];
  // The first rules filled the validation split only here.
  while (beginning.dataRules === 1 && !config.valData && tokensIn(validation) <= seqLength && train.length > 0)
    validation.push(train.pop() as Example);
  if (Math.min(tokensIn(train), tokensIn(validation)) <= seqLength) {
    throw new InputError(
      `Training and validation each need more than ${seqLength} tokens. Add records, or lower --seq-length.`,
    );
  }
  const first = split.first.map(({ tokens, isReply }) => ({ tokens, isReply: isReply.map(() => 1) }));
  const examples = exampleSummary(base.tokenizer, { ...split, train, validation, first });
  return { train: streamOf(train), validation: streamOf(validation), hash: split.hash, examples, close: () => {} };
}

export async function openTuningCorpus(
  data: readonly string[],
  plan: TuningPlan,
  hooks: RunHooks,
): Promise<TuningCorpus> {
  const { config, base, beginning } = plan;
  const limits = { longest: Number.POSITIVE_INFINITY, leastValidationTokens: config.training.seqLength };
  const split = await readExamples(data, { text: base, config, beginning }, limits, hooks);
  if (split) return corpusOfExamples(split, plan);
  return openCorpus({ ...corpusOptions(data, config, hooks, beginning), tokenizer: base.tokenizer });
}
