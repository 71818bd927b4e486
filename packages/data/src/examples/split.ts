// Examples to train on, and examples that training never sees.

import { createHash } from "node:crypto";
import { InputError } from "@offramp/base";
import { type DataOptions, inTurn, type SplitOptions } from "../common/options.js";
import { shuffledSample } from "../common/random.js";
import { follows } from "../common/rules.js";
import { sharesOf } from "../corpus/split.js";
import type { Role } from "../files/dataset-folder.js";
import { listFiles } from "../files/listing.js";
import { heldOutPaths, listParts, type Part } from "../files/split-listing.js";
import { totalLength } from "../tokens/spans.js";
import type { Encoding } from "./encode.js";
import { type Example, learntSpans, tokensIn } from "./example.js";
import { type Label, type LabelSet, labelSetOf } from "./labels.js";
import { type ExampleOptions, ExampleReader, type ExampleRecord, holdsExamples, usesFirstRules } from "./reader.js";

export interface ExampleSplitOptions extends ExampleOptions, SplitOptions, Pick<Encoding, "longest"> {
  readonly seed: number;
  /** The hash of a run that resumes. */
  readonly begunWith?: string | undefined;
  /** How many of the records to hold out at least, where a share of them is. */
  readonly leastValidation?: ((records: number, areLabelled: boolean) => number) | undefined;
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
  /** If the replies are a small set of labels. */
  readonly labels: LabelSet | undefined;
  /** The records whose replies could be labels. */
  readonly labelled: Readonly<Record<"train" | "validation", readonly Label[]>>;
  readonly skipped: number;
  /** Of the training and validation examples. */
  readonly hash: string;
  readonly testHash: string;
}

/** A record's examples, which stay on one side of a split. */
interface Group extends Pick<ExampleRecord, "label"> {
  readonly examples: readonly Example[];
  /** A hash for each reply, with all that leads to it. A longer conversation may hold the whole of another. */
  readonly keys: readonly string[];
}

type Sides = Record<Role, readonly Group[]>;
type Options = ExampleSplitOptions & { readonly shares: ReturnType<typeof sharesOf>; readonly areLabelled: boolean };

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

function groupOf({ examples, label }: ExampleRecord): Group {
  const keys = examples.flatMap((example) =>
    learntSpans(example).map(({ end }) =>
      createHash("sha256").update(example.tokens.subarray(0, end)).digest("base64"),
    ),
  );
  return { examples, keys, label };
}

const examplesIn = (...sides: (readonly Group[])[]): Example[] => sides.flat().flatMap(({ examples }) => examples);

const labelsIn = (...sides: (readonly Group[])[]): Label[] => sides.flat().flatMap(({ label }) => label ?? []);

function without(groups: readonly Group[], heldOut: readonly Group[]): Group[] {
  const held = new Set(heldOut.map(({ keys }) => keys.at(-1)));
  return groups.filter(({ keys }) => !keys.some((key) => held.has(key)));
}

/** Each record once, and first those that no other repeats, since holding one out takes its copies from training too. */
function candidatesIn(groups: readonly Group[]): Group[] {
  const counts = new Map<string | undefined, number>();
  for (const key of groups.flatMap(({ keys }) => keys)) counts.set(key, (counts.get(key) ?? 0) + 1);
  const isRepeated = ({ keys }: Group): number => Number((counts.get(keys.at(-1)) as number) > 1);
  const distinct = new Map(groups.map((group) => [group.keys.at(-1), group]));
  return [...distinct.values()].sort((one, other) => isRepeated(one) - isRepeated(other));
}

/** Takes the shares out of the records. The first rules know nothing of copies. */
function holdOut(groups: readonly Group[], options: Options): Sides {
  const { seed, shares, leastValidation = () => 0, leastValidationTokens = -1 } = options;
  const shuffled = groups.map((_, at) => groups[shuffledSample(at, groups.length, seed)] as Group);
  const candidates = usesFirstRules(options) ? shuffled : candidatesIn(shuffled);
  const count = candidates.length;
  const take = (share: number, least: number): Group[] =>
    share > 0 && count > 1 ? candidates.splice(0, Math.max(1, least, Math.round(share * count))) : [];
  const [validation, test] = [
    take(shares.validation, leastValidation(count, options.areLabelled)),
    take(shares.test, 0),
  ];
  const keeping = (train: Group[], validation: Group[]): Sides => {
    if (train.length > 0) return { train, validation, test };
    throw new InputError(
      `The data has only ${count} different records, and none is left to train on. Add some, or give \`valData\`.`,
    );
  };
  if (usesFirstRules(options)) return keeping(candidates, validation);
  let tokens = tokensIn(examplesIn(validation));
  while (shares.validation > 0 && tokens <= leastValidationTokens && candidates.length > 1) {
    validation.push(candidates.pop() as Group);
    tokens += tokensIn(examplesIn(validation.slice(-1)));
  }
  const train = without(shuffled, [...validation, ...test]);
  const isTooCostly = options.mayHoldNone && groups.length > 2 && 2 * train.length <= groups.length;
  return isTooCostly ? keeping(without(shuffled, test), []) : keeping(train, validation);
}

/** With `testYields`, a test example that is also in the data is taken out of the test, and not out of training. */
function divide(
  given: Sides,
  options: Options,
  testYields: boolean,
): Omit<ExampleSplit, "labels" | "skipped"> & { notices: string[] } {
  const notices: string[] = [];
  const apart = (groups: readonly Group[], others: readonly Group[], role: Role): readonly Group[] => {
    const rest = usesFirstRules(options) ? groups : without(groups, others);
    if (rest.length > 0 || groups.length === 0) return rest;
    notices.push(`The ${role} examples are trained on too, so their scores say nothing of unseen ones.`);
    return groups;
  };
  const own = apart(apart(given.train, given.validation, "validation"), testYields ? [] : given.test, "test");
  const taken = holdOut(own, options);
  const [records, held] = [given.train.length, taken.validation.length];
  const copies = records - totalLength(Object.values(taken));
  if (copies > 0) notices.push(`Not trained on, as copies of held-out examples: ${copies} of ${records} records.`);
  // In a small table each row may be a fact of its own, which its author expects the model to know.
  if (!usesFirstRules(options) && held > 0 && records <= FEW_RECORDS) {
    notices.push(
      `Held out for validation, and so not learnt: ${held} of ${records} records. To learn them all, name the data as \`valData\` too.`,
    );
  }
  const tested = testYields ? apart(given.test, taken.train, "test") : given.test;
  const seen = given.test.length - tested.length;
  if (seen > 0)
    notices.push(`Not scored, as the run has trained on them: ${seen} of ${given.test.length} test records.`);

  const [train, validation] = [examplesIn(taken.train), examplesIn(given.validation, taken.validation)];
  const test = examplesIn(tested, taken.test);
  return {
    ...{ train, validation, test: test.length > 0 ? test : undefined, notices },
    ...{ hash: hashOf(train, validation), testHash: hashOf(test) },
    labelled: { train: labelsIn(taken.train), validation: labelsIn(given.validation, taken.validation) },
    first: examplesIn(own.slice(0, FIRST_EXAMPLES)).slice(0, FIRST_EXAMPLES),
  };
}

/** The files of the data or, if it is plain text, nothing. */
export async function findExamples(options: ExampleOptions & DataOptions & SplitOptions): Promise<Part[] | undefined> {
  // Plain text is listed again as a corpus, which then gives these notices.
  const notices: string[] = [];
  const parts = await listParts({ ...options, onNotice: (notice) => notices.push(notice) });
  const trained = parts.flatMap(({ role, files }) => (role === "train" ? files : []));
  if (!(await holdsExamples(trained, options))) return undefined;
  for (const notice of notices) options.onNotice?.(notice);
  // The first rules validate on all of a folder, even on the test data in it.
  const validation = !follows(options, "folderSplits") && parts.find(({ role }) => role === "validation");
  if (validation) Object.assign(validation, await listFiles({ ...options, paths: validation.paths }));
  return parts;
}

export async function splitExamples(
  model: Pick<Encoding, "tokenizer" | "endTokens">,
  parts: readonly Part[],
  options: ExampleSplitOptions,
): Promise<ExampleSplit> {
  const shares = sharesOf({ ...options, ...heldOutPaths(parts) });
  const reader = new ExampleReader(model, options);
  const read = async (role: Role): Promise<Group[]> =>
    (await inTurn(parts, async (part) => (part.role === role ? reader.read(part) : []))).flat().map(groupOf);
  const given = { train: await read("train"), validation: await read("validation"), test: await read("test") };
  reader.finish();
  const distinct = new Map(given.train.map(({ keys, label }) => [keys.at(-1), label]));
  const labels = labelSetOf([...distinct.values()], options.specialTokens);
  const withShares = { ...options, shares, areLabelled: labels !== undefined };
  const usual = divide(given, withShares, false);
  // A run may be given test data after it has begun, when it is too late to keep that out of training.
  const isLate = (options.begunWith ?? usual.hash) !== usual.hash;
  const { notices, ...split } = isLate ? divide(given, withShares, true) : usual;
  for (const notice of notices) options.onNotice?.(notice);
  return { ...split, labels, skipped: reader.skipped };
}
