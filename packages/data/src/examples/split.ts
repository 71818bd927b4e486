// Examples to train on, and examples that training never sees.
import { createHash } from "node:crypto";
import { InputError } from "@offramp/base";
import { shuffledSample } from "../batches.js";
import { type SplitOptions, sharesOf } from "../split.js";
import { resolveSplits } from "../split-listing.js";
import type { Encoding } from "./encode.js";
import { type Example, learntSpans } from "./example.js";
import { type ExampleOptions, ExampleReader, usesFirstRules } from "./reader.js";

export interface ExampleSplitOptions
  extends ExampleOptions,
    Pick<Encoding, "longest">,
    Omit<SplitOptions, "sequenceLength"> {
  readonly paths: readonly string[];
  /** The hash of a run that resumes. */
  readonly begunWith?: string | undefined;
  /** How many of the records to hold out at least, where a share of them is. */
  readonly leastValidation?: ((records: number) => number) | undefined;
  /** Holds nothing out where one record would take half of the data with it, as its copies. */
  readonly mayHoldNone?: boolean | undefined;
  /** Examples are moved to such a share until it has more tokens than these. */
  readonly leastValidationTokens?: number | undefined;
}

export interface ExampleSplit {
  readonly train: readonly Example[];
  /** Empty if the data has too few different examples. */
  readonly validation: readonly Example[];
  readonly test: readonly Example[] | undefined;
  /** The first few of the data, in its own order. */
  readonly first: readonly Example[];
  readonly skipped: number;
  /** Of the training and validation examples. */
  readonly hash: string;
  readonly testHash: string;
}

/** A record's examples stay on one side of a split. */
type Group = readonly Example[];

const FIRST_EXAMPLES = 3;
const FEW_RECORDS = 200;

function hashOf(...parts: (readonly Example[])[]): string {
  const hash = createHash("sha256");
  for (const examples of parts) {
    for (const { tokens, isReply } of examples)
      hash.update(Int32Array.of(examples.length, tokens.length)).update(tokens).update(isReply);
  }
  return hash.digest("hex");
}

/** One for each reply, with all that leads to it. A longer conversation may hold the whole of another. */
function keysOf(group: Group): string[] {
  return group.flatMap((example) =>
    learntSpans(example).map(({ end }) =>
      createHash("sha256").update(example.tokens.subarray(0, end)).digest("base64"),
    ),
  );
}

function without(groups: readonly Group[], heldOut: readonly Group[]): Group[] {
  const held = new Set(heldOut.map((group) => keysOf(group).at(-1)));
  return groups.filter((group) => !keysOf(group).some((key) => held.has(key)));
}

/** Each record once, and first those that no other repeats, since holding one out takes its copies from training too. */
function candidatesIn(groups: readonly Group[]): Group[] {
  const keys = groups.map(keysOf);
  const counts = new Map<string | undefined, number>();
  for (const key of keys.flat()) counts.set(key, (counts.get(key) ?? 0) + 1);
  const distinct = [...new Map(groups.map((group, at) => [keys[at]?.at(-1), group]))];
  const isRepeated = ([key]: (typeof distinct)[number]): number => Number((counts.get(key) as number) > 1);
  return distinct.sort((one, other) => isRepeated(one) - isRepeated(other)).map(([, group]) => group);
}

export const tokensIn = (examples: readonly Example[]): number =>
  examples.reduce((sum, { tokens }) => sum + tokens.length, 0);

interface Records {
  readonly all: readonly Group[];
  /** These two are from files of their own. */
  readonly validation: readonly Group[];
  readonly test: readonly Group[];
}

type Division = Omit<ExampleSplit, "skipped"> & { readonly notices: string[] };

/** With `testYields`, a test example that is also in the data is taken out of the test, and not out of training. */
function divide(
  { all, ...given }: Records,
  shares: ReturnType<typeof sharesOf>,
  options: ExampleSplitOptions,
  testYields: boolean,
): Division {
  const { seed, leastValidation = () => 0, leastValidationTokens = -1 } = options;
  const keepsCopies = usesFirstRules(options);
  const notices: string[] = [];
  const apart = (groups: readonly Group[], others: readonly Group[], role: string): readonly Group[] => {
    const rest = keepsCopies ? groups : without(groups, others);
    if (rest.length > 0 || groups.length === 0) return rest;
    notices.push(`The ${role} examples are trained on too, so their scores say nothing of unseen ones.`);
    return groups;
  };
  const own = apart(apart(all, given.validation, "validation"), testYields ? [] : given.test, "test");
  const shuffled = own.map((_, at) => own[shuffledSample(at, own.length, seed)] as Group);
  const candidates = keepsCopies ? [...shuffled] : candidatesIn(shuffled);
  const count = candidates.length;
  const take = (share: number, least: number): Group[] =>
    share > 0 && count > 1 ? candidates.splice(0, Math.max(1, least, Math.round(share * count))) : [];
  const taken = { validation: take(shares.validation, leastValidation(count)), test: take(shares.test, 0) };
  let tokens = keepsCopies || shares.validation === 0 ? Number.POSITIVE_INFINITY : tokensIn(taken.validation.flat());
  while (tokens <= leastValidationTokens && candidates.length > 1) {
    taken.validation.push(candidates.pop() as Group);
    tokens += tokensIn(taken.validation.at(-1) as Group);
  }
  let kept = keepsCopies ? candidates : without(shuffled, [...taken.validation, ...taken.test]);
  if (options.mayHoldNone && !keepsCopies && own.length > 2 && 2 * kept.length <= own.length)
    [kept, taken.validation] = [without(shuffled, taken.test), []];
  if (kept.length === 0)
    throw new InputError(
      `The data has only ${count} different records, and none is left to train on. Add some, or give \`valData\`.`,
    );
  const copies = all.length - kept.length - taken.validation.length - taken.test.length;
  if (copies > 0) notices.push(`Not trained on, as copies of held-out examples: ${copies} of ${all.length} records.`);
  // In a small table each row may be a fact of its own, which its author expects the model to know.
  if (!keepsCopies && taken.validation.length > 0 && all.length <= FEW_RECORDS) {
    notices.push(
      `Held out for validation, and so not learnt: ${taken.validation.length} of ${all.length} records. To learn them all, name the data as \`valData\` too.`,
    );
  }
  const tested = testYields ? apart(given.test, kept, "test") : given.test;
  if (tested.length < given.test.length)
    notices.push(
      `Not scored, as the run has trained on them: ${given.test.length - tested.length} of ${given.test.length} test records.`,
    );

  const [train, validation] = [kept.flat(), [...given.validation, ...taken.validation].flat()];
  const test = [...tested, ...taken.test].flat();
  return {
    ...{ train, validation, test: test.length > 0 ? test : undefined, notices },
    ...{ hash: hashOf(train, validation), testHash: hashOf(test) },
    first: own.slice(0, FIRST_EXAMPLES).flat().slice(0, FIRST_EXAMPLES),
  };
}

export async function splitExamples(
  model: Pick<Encoding, "tokenizer" | "endTokens">,
  options: ExampleSplitOptions,
): Promise<ExampleSplit> {
  const { paths, validationPaths, testPaths } = await resolveSplits(options);
  const shares = sharesOf({ ...options, validationPaths, testPaths });
  const reader = new ExampleReader(model, options);
  const named = [options.paths, options.validationPaths ?? [], options.testPaths ?? []].flat();
  const read = async (paths: readonly string[], heldOut?: readonly string[]): Promise<Group[]> =>
    paths.length > 0 ? (await reader.read(paths, { named, heldOut })).map(({ examples }) => examples) : [];
  const all = await read(paths, [...validationPaths, ...testPaths]);
  const records = { all, validation: await read(validationPaths), test: await read(testPaths) };
  reader.finish();
  const usual = divide(records, shares, options, false);
  // A run may be given test data after it has begun, when it is too late to keep that out of training.
  const isLate = (options.begunWith ?? usual.hash) !== usual.hash;
  const { notices, ...split } = isLate ? divide(records, shares, options, true) : usual;
  for (const notice of notices) options.onNotice?.(notice);
  return { ...split, skipped: reader.skipped };
}
