import type { Tokenizer } from "@offramp/tokenizer";
import { requireSample } from "./batches.js";
import { blendForScoring, blendForTraining, checkWeights } from "./blend.js";
import { type Division, divide, type NamedTokens } from "./corpus-division.js";
import { listParts, mapParts, type Parts } from "./corpus-parts.js";
import {
  cachedTokenizer,
  type HashedSource,
  hashSource,
  openTokens,
  requireText,
  type TokenizerRecipe,
  type Tokens,
} from "./dataset.js";
import { requireInteger } from "./errors.js";
import { hashJson } from "./hashing.js";
import { trackPhase } from "./progress.js";
import { findSource, type SourceOptions } from "./source.js";
import { boundaryIds } from "./special-tokens.js";
import { LEAST_SAMPLES_A_PASSAGE, type SplitOptions, sharesOf } from "./split.js";
import { textBytes } from "./text-bytes.js";
import { joinSpans, type Span, type TokenStream, totalLength } from "./token-stream.js";

export interface CorpusOptions extends SourceOptions, SplitOptions {
  /** One for each of `paths`, which makes each a corpus of its own that gets this share of the samples. */
  readonly weights?: readonly number[];
  /** Where the split is saved or, if the file exists, read from in place of the seed and the shares. */
  readonly splitFile?: string;
  /** A tokenizer to use, or the size and kind of one to train on `paths`. */
  readonly tokenizer: Tokenizer | TokenizerRecipe;
  readonly cacheDir: string;
}

export interface Corpus {
  readonly tokenizer: Tokenizer;
  /** The ids around documents, which stand for no text. */
  readonly boundaries: ReadonlySet<number | undefined>;
  readonly train: TokenStream;
  readonly validation: TokenStream;
  /** If there is test data, or a split with a part for it. */
  readonly test?: TokenStream | undefined;
  /** The UTF-8 length of the validation text, for bits per byte. The first use may read all of its tokens. */
  readonly validationBytes: number;
  /** These two count all the data together. */
  readonly documents: number;
  readonly skipped: number;
  /** Of the training and validation tokens, and the weights: the same wherever and however the text is stored. */
  readonly hash: string;
  /** Of the test tokens, if they are data of their own. */
  readonly testHash?: string | undefined;
  close(): void;
}

/** Training, validation and any test tokens, each at least one sample long. The tokenizer and the tokens are cached. */
export async function openCorpus(given: CorpusOptions): Promise<Corpus> {
  const { sequenceLength, onProgress } = given;
  requireInteger("`seqLength`", sequenceLength, 1);
  if (given.weights) checkWeights(given.weights, given.paths);
  const listings = await listParts(given);
  // From here on, a folder's own held-out files count as given.
  const options = { ...given, validationPaths: listings.validation?.paths, testPaths: listings.test?.paths };
  sharesOf(options);
  const metadata = new Set<string>();
  const listed = await mapParts(listings, (listing) =>
    findSource({ ...options, paths: listing.paths }, listing, metadata),
  );
  const files = [...listed.train, listed.validation, listed.test].flatMap((source) => source?.files ?? []);
  if (!("encode" in options.tokenizer)) requireText(files);

  const onHashed = trackPhase("hashing", files, onProgress);
  const sources = await mapParts(listed, (source) => hashSource(source, onHashed));
  const tokenizer =
    "encode" in options.tokenizer
      ? options.tokenizer
      : await cachedTokenizer(sources.train, options.tokenizer, options);

  const onTokenized = trackPhase("tokenizing", files, onProgress);
  const opened: Tokens[] = [];
  const close = (): void => {
    for (const { stream } of opened) stream.close();
  };
  try {
    const parts = await mapParts(sources, async (source: HashedSource, role) => {
      const tokens = await openTokens(source, { ...options, tokenizer }, onTokenized);
      opened.push(tokens);
      const { length } = tokens.stream;
      if (role === "train" || length > sequenceLength) return { ...tokens, name: source.name };
      if (given[`${role}Paths`]?.length) requireSample(`The ${role} data in ${source.name}`, length, sequenceLength);
      given.onNotice?.(`${source.name} is shorter than one sample, so it is neither scored nor trained on.`);
      options[`${role}Paths`] = undefined;
    });
    const divisions = await divide(parts as Parts<NamedTokens>, { ...options, tokenizer }, () => onHashed(0));
    return assemble(parts as Parts<NamedTokens>, divisions, { ...options, tokenizer }, close);
  } catch (error) {
    close();
    throw error;
  }
}

function assemble(
  parts: Parts<NamedTokens>,
  splits: readonly Division[],
  { tokenizer, weights = [1], sequenceLength, rules }: CorpusOptions & { readonly tokenizer: Tokenizer },
  close: () => void,
): Corpus {
  const boundaries = boundaryIds(tokenizer, rules);
  const isBlend = splits.length > 1;
  const cut = (spansOf: (split: Division) => readonly Span[]): TokenStream[] =>
    splits.map((split, at) => joinSpans((parts.train[at] as Tokens).stream, spansOf(split)));
  const heldOut = (role: "validation" | "test"): { stream: TokenStream; bytes(): number } | undefined => {
    const streams = cut((split) => split[role]);
    if (totalLength(streams) === 0) return parts[role];
    const stream = isBlend
      ? blendForScoring(streams, weights, LEAST_SAMPLES_A_PASSAGE * (sequenceLength + 1))
      : (streams[0] as TokenStream);
    return { stream, bytes: () => textBytes(stream, tokenizer, boundaries) };
  };
  const train = cut((split) => split.train);
  const validation = heldOut("validation") as Pick<Tokens, "stream" | "bytes">;
  const test = heldOut("test");
  const all = [...parts.train, parts.validation, parts.test];
  const hashes = splits.map((split) =>
    hashJson([
      split.hash,
      parts.validation?.hash ?? split.validation,
      ...(split.test.length > 0 ? [split.test] : []),
      ...(split.repeated > 0 ? [split.train] : []),
    ]),
  );
  let validationBytes: number | undefined;
  return {
    tokenizer,
    boundaries,
    train: isBlend ? blendForTraining(train, weights) : (train[0] as TokenStream),
    validation: validation.stream,
    test: test?.stream,
    get validationBytes(): number {
      validationBytes ??= validation.bytes();
      return validationBytes;
    },
    documents: all.reduce((sum, part) => sum + (part?.documents ?? 0), 0),
    skipped: all.reduce((sum, part) => sum + (part?.skipped ?? 0), 0),
    hash: isBlend ? hashJson([hashes, weights]) : (hashes[0] as string),
    testHash: parts.test?.hash,
    close,
  };
}
