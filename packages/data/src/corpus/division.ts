// Which tokens of each corpus are trained on, and which are held out.

import { formatCount } from "@offramp/base";
import { inTurn, type ReadOptions } from "../common/options.js";
import { follows } from "../common/rules.js";
import type { Role } from "../files/dataset-folder.js";
import { fingerprintsOf } from "../tokens/fingerprints.js";
import { requireSample } from "../tokens/sampler.js";
import { mergeSpans, type Span, spansOutside, totalLength } from "../tokens/spans.js";
import type { TokenizingOptions } from "../tokens/special-tokens.js";
import { copiesOfHeldOut, splitDistinct } from "./copies.js";
import type { Tokens } from "./dataset.js";
import { type HeldOut, splitTokens, type TokenSplitOptions } from "./split.js";
import { type CorpusIdentity, savedSplits, writeSplitFile } from "./split-file.js";

type Corpus = CorpusIdentity & { readonly tokens: number };
type CorpusSplit = Corpus & HeldOut;

export type NamedTokens = Tokens & { readonly name: string; readonly role: Role };
/** `repeated` counts the tokens that are in no part, being copies of held-out text. */
export type Division = CorpusSplit &
  Pick<Tokens, "stream"> & { readonly train: readonly Span[]; readonly repeated: number };

/**
 * The split of each corpus, and what of it is left to train on once the copies of all held-out text are gone. The parts
 * that are held out whole come first.
 */
export async function divide(
  parts: readonly NamedTokens[],
  options: TokenSplitOptions & TokenizingOptions,
  onRead: () => void,
): Promise<Division[]> {
  const trained = parts.filter(({ role }) => role === "train");
  const apart = parts.length - trained.length;
  const { tokenizer, sequenceLength, onNotice } = options;
  const corpora = trained.map(({ name, hash, stream }) => ({ name, hash, tokens: stream.length }));
  const held = await inTurn(follows(options, "noHeldOutCopies") ? parts : [], (part) =>
    fingerprintsOf(part, tokenizer, onRead),
  );
  const documents = held.splice(apart);
  const splits = await findSplits(corpora, options, ({ name, tokens }, at) =>
    documents[at] ? splitDistinct(name, documents[at], options) : splitTokens(name, tokens, options),
  );
  const heldOut = splits.map(({ validation, test }) => [...validation, ...test]);
  const copies = copiesOfHeldOut(documents, heldOut, held);
  const left = splits.map(({ tokens }, at) =>
    spansOutside(tokens, mergeSpans([...(heldOut[at] as Span[]), ...(copies[at] ?? [])])),
  );
  const isAllNamed = apart > 0 && totalLength(left.flat()) === 0;
  if (isAllNamed)
    onNotice?.("The held-out data is all of the training data, so its scores are of text that is trained on.");
  return splits.map((split, at) => {
    const own = heldOut[at] as Span[];
    const train = isAllNamed ? spansOutside(split.tokens, own) : (left[at] as Span[]);
    const repeated = split.tokens - totalLength(own) - totalLength(train);
    if (repeated > 0) {
      const subject = `Without its copies of held-out text, the data in ${split.name}`;
      requireSample(subject, totalLength(train), sequenceLength);
      onNotice?.(
        `${formatCount(repeated)} tokens of ${split.name} are copies of held-out text, and are not trained on.`,
      );
    }
    return { ...split, stream: (trained[at] as Tokens).stream, train, repeated };
  });
}

async function findSplits(
  corpora: readonly Corpus[],
  options: TokenSplitOptions & ReadOptions,
  splitAnew: (corpus: Corpus, at: number) => HeldOut,
): Promise<CorpusSplit[]> {
  const { splitFile, sequenceLength, validationPaths } = options;
  const splits = await savedSplits(corpora, options);
  if (!splits) {
    const made = corpora.map((corpus, at) => ({ ...corpus, ...splitAnew(corpus, at) }));
    if (splitFile !== undefined) await writeSplitFile(splitFile, made);
    return made;
  }
  const hasTest = splits.some(({ test }) => test.length > 0);
  for (const { name, tokens, validation, test } of splits) {
    const check = (part: string, size: number): void =>
      requireSample(`The ${part} split of ${name} in ${splitFile}`, size, sequenceLength);
    check("training", tokens - totalLength([...validation, ...test]));
    if (!validationPaths?.length) check("validation", totalLength(validation));
    if (hasTest) check("test", totalLength(test));
  }
  return splits;
}
