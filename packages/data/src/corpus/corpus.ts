import { InputError } from "@offramp/base";
import type { Tokenizer, TrainOptions } from "@offramp/tokenizer";
import { requireInteger } from "../common/messages.js";
import { type DataOptions, inTurn, trackPhase } from "../common/options.js";
import type { Role } from "../files/dataset-folder.js";
import { hashJson } from "../files/hashing.js";
import { heldOutPaths, listParts } from "../files/split-listing.js";
import { blendForScoring, blendForTraining, checkWeights } from "../tokens/blend.js";
import { requireSample } from "../tokens/sampler.js";
import { totalLength } from "../tokens/spans.js";
import { boundaryIds, type TokenizingOptions, textBytes } from "../tokens/special-tokens.js";
import { concatenate, joinSpans, type TokenStream } from "../tokens/stream.js";
import { cachedTokenizer, closingOnError, openTokens, type Tokens } from "./dataset.js";
import { type Division, divide, type NamedTokens } from "./division.js";
import { hashFiles, inspectFiles, nameOf } from "./source.js";
import { LEAST_SAMPLES_A_PASSAGE, sharesOf, type TokenSplitOptions } from "./split.js";

export interface CorpusOptions extends DataOptions, TokenSplitOptions {
  /** A tokenizer to use, or the size and kind of one to train on `paths`. */
  readonly tokenizer: Tokenizer | TrainOptions;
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
  const { sequenceLength } = given;
  requireInteger("`seqLength`", sequenceLength, 1);
  if (given.weights) checkWeights(given.weights, given.paths);
  const listed = await listParts(given);
  sharesOf({ ...given, ...heldOutPaths(listed) });
  const metadata = new Set<string>();
  const found = await inTurn(listed, async (part) => ({ ...part, files: await inspectFiles(part, given, metadata) }));
  const files = found.flatMap((part) => part.files);
  const pair = "encode" in given.tokenizer ? undefined : files.find(({ isIndexed }) => isIndexed);
  if (pair)
    throw new InputError(`${pair.path} holds tokens, not text. Give \`tokenizer\` the one that it was prepared with.`);

  const onHashed = trackPhase("hashing", files, given);
  const sources = await inTurn(found, async (part) => ({ ...part, files: await hashFiles(part.files, onHashed) }));
  const texts = sources.flatMap(({ role, files }) => (role === "train" ? files : []));
  const tokenizer =
    "encode" in given.tokenizer ? given.tokenizer : await cachedTokenizer(texts, given.tokenizer, given);
  const options = { ...given, tokenizer, ...heldOutPaths(listed) };

  const onTokenized = trackPhase("tokenizing", files, given);
  return closingOnError(async (opened) => {
    const parts = await inTurn(sources, async (source): Promise<NamedTokens[]> => {
      const [{ role, ignored }, name] = [source, nameOf(source)];
      const tokens = await openTokens(source.files, options, onTokenized, opened);
      const { length } = tokens.stream;
      if (role === "train" || length > sequenceLength)
        return [{ ...tokens, name, role, skipped: tokens.skipped + ignored }];
      if (given[`${role}Paths`]?.length) requireSample(`The ${role} data in ${name}`, length, sequenceLength);
      given.onNotice?.(`${name} is shorter than one sample, so it is neither scored nor trained on.`);
      options[`${role}Paths`] = undefined;
      return [];
    });
    const splits = await divide(parts.flat(), options, () => onHashed(0));
    return assemble(parts.flat(), splits, options, concatenate(opened).close);
  });
}

function assemble(
  parts: readonly NamedTokens[],
  splits: readonly Division[],
  options: CorpusOptions & TokenizingOptions,
  close: () => void,
): Corpus {
  const { tokenizer, weights = [1], sequenceLength } = options;
  const apart = (role: Role): Tokens | undefined => parts.find((part) => part.role === role);
  const isBlend = splits.length > 1;
  const cut = (role: Role): TokenStream[] => splits.map((split) => joinSpans(split.stream, split[role]));
  const heldOut = (role: "validation" | "test"): Pick<Tokens, "stream" | "bytes"> | undefined => {
    const streams = cut(role);
    if (totalLength(streams) === 0) return apart(role);
    const stream = isBlend
      ? blendForScoring(streams, weights, LEAST_SAMPLES_A_PASSAGE * (sequenceLength + 1))
      : (streams[0] as TokenStream);
    return { stream, bytes: () => textBytes(stream, options) };
  };
  const train = cut("train");
  const validation = heldOut("validation") as Pick<Tokens, "stream" | "bytes">;
  const hashes = splits.map((split) =>
    hashJson([
      split.hash,
      apart("validation")?.hash ?? split.validation,
      ...(split.test.length > 0 ? [split.test] : []),
      ...(split.repeated > 0 ? [split.train] : []),
    ]),
  );
  let validationBytes: number | undefined;
  return {
    tokenizer,
    boundaries: boundaryIds(options),
    train: isBlend ? blendForTraining(train, weights) : (train[0] as TokenStream),
    validation: validation.stream,
    test: heldOut("test")?.stream,
    get validationBytes(): number {
      validationBytes ??= validation.bytes();
      return validationBytes;
    },
    documents: parts.reduce((sum, part) => sum + part.documents, 0),
    skipped: parts.reduce((sum, part) => sum + part.skipped, 0),
    hash: isBlend ? hashJson([hashes, weights]) : (hashes[0] as string),
    testHash: apart("test")?.hash,
    close,
  };
}
