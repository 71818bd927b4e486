// Which tokens of each corpus are trained on, and which are held out.
import { existsSync } from "node:fs";
import { formatCount, InputError } from "@offramp/base";
import type { Tokenizer } from "@offramp/tokenizer";
import { requireSample } from "./batches.js";
import { copiesOfHeldOut, splitDistinct } from "./copies.js";
import type { CorpusOptions } from "./corpus.js";
import { mapParts, type Parts } from "./corpus-parts.js";
import type { Tokens } from "./dataset.js";
import { type Fingerprints, fingerprintsOf } from "./fingerprints.js";
import { type HeldOut, spansOutside, splitTokens } from "./split.js";
import { type CorpusIdentity, type CorpusSplit, readSplitFile, writeSplitFile } from "./split-file.js";
import { mergeSpans, type Span, totalLength } from "./token-stream.js";

export type NamedTokens = Tokens & { readonly name: string };
/** `repeated` counts the tokens that are in no part, being copies of held-out text. */
export type Division = CorpusSplit & { readonly train: readonly Span[]; readonly repeated: number };

/** The split of each corpus, and what of it is left to train on once the copies of all held-out text are gone. */
export async function divide(
  parts: Parts<NamedTokens>,
  options: CorpusOptions & { readonly tokenizer: Tokenizer },
  onRead: () => void,
): Promise<Division[]> {
  const { tokenizer, sequenceLength, rules, onNotice } = options;
  const corpora = parts.train.map(({ name, hash, stream }) => ({ name, hash, tokens: stream.length }));
  const read = rules === 1 ? undefined : await mapParts(parts, (part) => fingerprintsOf(part, tokenizer, onRead));
  const splits = await findSplits(corpora, options, ({ name, tokens }, at) =>
    read ? splitDistinct(name, read.train[at] as Fingerprints, options) : splitTokens(name, tokens, options),
  );
  const heldOut = splits.map(({ validation, test }) => [...validation, ...test]);
  const copies =
    read &&
    copiesOfHeldOut(
      read.train.map((documents, at) => ({ documents, heldOut: heldOut[at] as Span[] })),
      [read.validation ?? [], read.test ?? []].flat(),
    );
  const left = splits.map(({ tokens }, at) =>
    spansOutside(tokens, mergeSpans([...(heldOut[at] as Span[]), ...(copies?.[at] ?? [])])),
  );
  const isAllNamed = (parts.validation ?? parts.test) !== undefined && totalLength(left.flat()) === 0;
  if (isAllNamed)
    onNotice?.("The held-out data is all of the training data, so its scores are of text that is trained on.");
  return splits.map((split, at) => {
    const own = heldOut[at] as Span[];
    const train = isAllNamed ? spansOutside(split.tokens, own) : (left[at] as Span[]);
    const repeated = split.tokens - totalLength(own) - totalLength(train);
    if (repeated > 0) {
      requireSample(
        `Without its copies of held-out text, the data in ${split.name}`,
        totalLength(train),
        sequenceLength,
      );
      onNotice?.(
        `${formatCount(repeated)} tokens of ${split.name} are copies of held-out text, and are not trained on.`,
      );
    }
    return { ...split, train, repeated };
  });
}

async function findSplits(
  corpora: readonly CorpusIdentity[],
  options: CorpusOptions,
  splitAnew: (corpus: CorpusIdentity, at: number) => HeldOut,
): Promise<CorpusSplit[]> {
  const { splitFile, sequenceLength, validationPaths, testPaths, onNotice } = options;
  if (splitFile === undefined || !existsSync(splitFile)) {
    const splits = corpora.map((corpus, at) => ({ ...corpus, ...splitAnew(corpus, at) }));
    if (splitFile !== undefined) await writeSplitFile(splitFile, splits);
    return splits;
  }
  const splits = await readSplitFile(splitFile, corpora);
  const hasTest = splits.some(({ test }) => test.length > 0);
  for (const { name, tokens, validation, test } of splits) {
    if ((validation.length > 0 && validationPaths?.length) || (hasTest && testPaths?.length)) {
      throw new InputError(
        `${splitFile} holds out a part that \`valData\`, \`testData\` or a folder's own split gives. Repeat the options that it was made with.`,
      );
    }
    const check = (part: string, size: number): void =>
      requireSample(`The ${part} split of ${name} in ${splitFile}`, size, sequenceLength);
    check("training", tokens - totalLength([...validation, ...test]));
    if (!validationPaths?.length) check("validation", totalLength(validation));
    if (hasTest) check("test", totalLength(test));
  }
  onNotice?.(`Using the split that is saved in ${splitFile}.`);
  return splits;
}
