import type { Corpus, Example, TokenStream } from "@offramp/data/internal";
import { InputError } from "@offramp/kernels/internal";
import type { LoadedModel } from "@offramp/models";
import { type ExampleSources, readExamples, tokensIn } from "../feeds/examples.js";

export type TuningCorpus = Pick<Corpus, "train" | "validation" | "hash" | "close">;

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
export async function corpusOfExamples(
  text: Omit<LoadedModel, "model">,
  sources: Omit<ExampleSources, "longest">,
  seqLength: number,
): Promise<TuningCorpus> {
  const split = await readExamples(text, { ...sources, longest: Number.POSITIVE_INFINITY });
  const [train, validation] = [[...split.train], [...split.validation]];
  while (!sources.valData && tokensIn(validation) <= seqLength && train.length > 0)
    validation.push(train.pop() as Example);
  if (Math.min(tokensIn(train), tokensIn(validation)) <= seqLength) {
    throw new InputError(
      `Training and validation each need more than ${seqLength} tokens. Add records, or lower --seq-length.`,
    );
  }
  return { train: streamOf(train), validation: streamOf(validation), hash: split.hash, close: () => {} };
}
