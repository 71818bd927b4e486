import { formatCount, InputError } from "@offramp/base";
import type { SplitOptions } from "../common/options.js";
import { keyedPermutation } from "../common/random.js";
import { requireSample } from "../tokens/sampler.js";
import { type Span, spansOutside, spansWithin, totalLength } from "../tokens/spans.js";

export type TokenSplitOptions = SplitOptions & { readonly sequenceLength: number; readonly seed: number };

/** What is held out of one corpus, as spans of its tokens. The rest is for training. */
export interface HeldOut {
  readonly validation: readonly Span[];
  readonly test: readonly Span[];
}

/** More passages represent the data better, but each leaves a seam that one sample reads across. */
const MOST_PASSAGES = 64;
export const LEAST_SAMPLES_A_PASSAGE = 8;

/** The shares of the tokens to hold out. It refuses those that make no sense. */
export function sharesOf(options: SplitOptions): { validation: number; test: number } {
  const { split, validationFraction: fraction, validationPaths, testPaths } = options;
  if (!split) {
    if (validationPaths?.length) return { validation: 0, test: 0 };
    if (fraction !== undefined && fraction > 0 && fraction < 1) return { validation: fraction, test: 0 };
    throw new InputError(`The validation fraction must be above 0 and below 1, not ${fraction}. Or give \`valData\`.`);
  }
  const refusal = (problem: string): InputError => new InputError(`\`split\` ${split.join(",")} ${problem}`);
  const [train = 0, validation = 0, test = 0] = split;
  if (split.length > 3 || !split.every((part) => part >= 0 && Number.isFinite(part)) || train === 0)
    throw refusal(
      "must give the parts for training, validation and testing, as in 98,1,1: none below 0, and the first above it.",
    );
  const hasValidation = Boolean(validationPaths?.length);
  if (validation === 0 && !hasValidation)
    throw refusal("leaves no validation data. Raise its part, or give `valData`.");
  if (validation > 0 && hasValidation)
    throw refusal("holds out validation data, which `valData` gives. Make its part 0.");
  if (test > 0 && testPaths?.length) throw refusal("holds out test data, which `testData` gives. Make its part 0.");
  const whole = train + validation + test;
  return { validation: validation / whole, test: test / whole };
}

/** How many of the tokens to hold out. It refuses a split in which a part is shorter than a sample. */
export function heldOutSizes(name: string, tokens: number, options: TokenSplitOptions): Record<keyof HeldOut, number> {
  const { sequenceLength, split } = options;
  const shares = sharesOf(options);
  const sample = sequenceLength + 1;
  const sizeOf = (part: "validation" | "test"): number => {
    const size = Math.round(tokens * shares[part]);
    if (shares[part] === 0 || size >= sample) return size;
    if (!split) return sample;
    throw new InputError(
      `\`split\` ${split.join(",")} leaves the ${part} split of ${name} empty: it gets ${formatCount(size)} of ` +
        `${formatCount(tokens)} tokens, and a sample takes ${formatCount(sample)}. Add text, or raise its part.`,
    );
  };
  const [validationSize, testSize] = [sizeOf("validation"), sizeOf("test")];
  const heldOut = validationSize + testSize;
  requireSample(`The ${heldOut > 0 ? "" : "training "}data in ${name}`, tokens, sequenceLength);
  if (tokens - heldOut < sample) {
    const share = split ? "the other parts of `split`" : "the validation fraction";
    throw new InputError(
      `The data in ${name} is too short to split: it has ${formatCount(tokens)} tokens, ` +
        `${testSize > 0 ? "validation and testing take" : "validation takes"} ${formatCount(heldOut)}, and the ` +
        `${formatCount(Math.max(tokens - heldOut, 0))} left for training are less than one sample of ${formatCount(sample)}. ` +
        `Add text, lower ${tokens >= 2 * sample ? share : `\`seqLength\` from ${sequenceLength}`}, or give \`valData\`.`,
    );
  }
  return { validation: validationSize, test: testSize };
}

/**
 * It works on tokens, not documents, so one long document splits as well as many short ones. The test passages are
 * taken from what validation leaves, so asking for them does not move the validation passages.
 */
export function splitTokens(name: string, tokens: number, options: TokenSplitOptions): HeldOut {
  const { sequenceLength, seed } = options;
  const sizes = heldOutSizes(name, tokens, options);
  const validation = pickPassages(tokens, sizes.validation, sequenceLength + 1, "passage", seed);
  const rest = spansOutside(tokens, validation);
  const test = pickPassages(totalLength(rest), sizes.test, sequenceLength + 1, "test passage", seed);
  return { validation, test: spansWithin(rest, test) };
}

/** Divides the tokens into equal parts, and picks one passage at a seeded place in each: `size` tokens in all. */
function pickPassages(tokens: number, size: number, sample: number, key: string, seed: number): Span[] {
  const count = Math.min(Math.ceil(size / (LEAST_SAMPLES_A_PASSAGE * sample)), MOST_PASSAGES);
  const share = (total: number, part: number): number =>
    Math.floor((total * (part + 1)) / count) - Math.floor((total * part) / count);
  const passages: Span[] = [];
  // Shuffled, so that a validation of only the first batches is not one of only the first files.
  const order = keyedPermutation(count, [`${key} order`, seed]);
  for (let part = 0, start = 0; part < count; part++) {
    const kept = share(tokens - size, part);
    const length = share(size, part);
    passages[order(part)] = { start: start + keyedPermutation(kept + 1, [key, seed, part])(0), length };
    start += kept + length;
  }
  return passages;
}
