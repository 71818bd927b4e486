// Which records are trained on, and which are held out. Stored runs resume by these very choices.

import { InputError } from "@offramp/base";
import type { SplitOptions } from "../common/options.js";
import { shuffledSamples } from "../common/random.js";
import type { HeldOut, sharesOf } from "../corpus/split.js";
import type { Role } from "../files/dataset-folder.js";
import { firstWhere, positionsIn, type Span, totalLength } from "../tokens/spans.js";
import { joined, kept } from "./indices.js";
import { tokensIn } from "./list.js";
import { type ExampleOptions, usesFirstRules } from "./record.js";
import type { ExampleStore, Records, StoredPart } from "./store.js";

export interface DivisionOptions extends ExampleOptions, SplitOptions {
  readonly seed: number;
  /** How many of a corpus's records to hold out at least, where a share of them is. */
  readonly leastValidation?: ((records: number, areLabelled: boolean) => number) | undefined;
  /** Holds nothing out where one record would take half of the data with it, as its copies. */
  readonly mayHoldNone?: boolean | undefined;
  /** Examples are moved to such a share until it has more tokens than these. */
  readonly leastValidationTokens?: number | undefined;
}

interface Options extends DivisionOptions {
  readonly shares: ReturnType<typeof sharesOf>;
  readonly areLabelled: boolean;
  /** For each corpus, from a split file. */
  readonly saved: readonly HeldOut[] | undefined;
}

type Sides = Readonly<Record<Role, Records>>;

export interface Division {
  readonly corpora: readonly Sides[];
  /** The data that is held out whole. */
  readonly apart: Omit<Sides, "train">;
  /** The first corpus in its own order. */
  readonly own: Records;
  readonly notices: readonly string[];
}

const FEW_RECORDS = 200;
const NONE: Records = new Uint32Array(0);

export const joinRecords = (...all: readonly Records[]): Records => joined<Records>(Uint32Array, all);

export function recordsFor({ parts }: ExampleStore, role: Role): Records[] {
  return parts.filter((part) => part.role === role).map(({ records }) => records);
}

function without(store: ExampleStore, records: Records, heldOut: Records): Records {
  if (heldOut.length === 0) return records;
  const isHeld = new Uint8Array(store.keyCount);
  for (const record of heldOut) isHeld[store.lastKeyOf(record)] = 1;
  return kept(records, (record) => !store.keysOf(record).some((key) => isHeld[key]));
}

/** Of copies, the last stands in the place of the first. */
export function distinct(store: ExampleStore, records: Records): Records {
  const [places, found] = [new Int32Array(store.keyCount).fill(-1), new Uint32Array(records.length)];
  let count = 0;
  for (const record of records) {
    const key = store.lastKeyOf(record);
    if (places[key] === -1) places[key] = count++;
    found[places[key] as number] = record;
  }
  return found.subarray(0, count);
}

/** Each record once, and first those that no other repeats, since holding one out takes its copies from training too. */
function candidatesIn(store: ExampleStore, records: Records): Records {
  const counts = new Uint8ClampedArray(store.keyCount);
  for (const record of records) for (const key of store.keysOf(record)) (counts[key] as number)++;
  const isOnly = (record: number): boolean => counts[store.lastKeyOf(record)] === 1;
  const all = distinct(store, records);
  return joinRecords(
    kept(all, isOnly),
    kept(all, (record) => !isOnly(record)),
  );
}

/** What the shares take out of a corpus. The first rules know nothing of copies. */
function pickShares(store: ExampleStore, shuffled: Records, options: Options): Omit<Sides, "train"> {
  const { shares, leastValidation = () => 0, leastValidationTokens = -1 } = options;
  const candidates = usesFirstRules(options) ? shuffled : candidatesIn(store, shuffled);
  const count = candidates.length;
  let [start, end] = [0, count];
  const take = (share: number, least: number): Records => {
    const from = start;
    if (share > 0 && count > 1) start += Math.max(1, least, Math.round(share * count));
    return candidates.slice(from, start);
  };
  const [share, test] = [take(shares.validation, leastValidation(count, options.areLabelled)), take(shares.test, 0)];
  if (usesFirstRules(options)) return { validation: share, test };
  let tokens = tokensIn(store.examplesOf(share));
  for (; shares.validation > 0 && tokens <= leastValidationTokens && end - start > 1; end--)
    tokens += tokensIn(store.examplesOf(candidates.subarray(end - 1, end)));
  const validation = joinRecords(share, candidates.slice(end).reverse());
  const mayBeCostly = options.mayHoldNone && shuffled.length > 2;
  const isTooCostly =
    mayBeCostly && 2 * without(store, shuffled, joinRecords(validation, test)).length <= shuffled.length;
  return { validation: isTooCostly ? NONE : validation, test };
}

/** The records that have these numbers in a corpus's files. One that is skipped for this model is missing. */
function recordsAt({ numbers }: ExampleStore, { records }: StoredPart, spans: readonly Span[]): Records {
  const found = positionsIn(spans).flatMap((number) => {
    const record = records[firstWhere(records.length, (at) => (numbers[records[at] as number] as number) >= number)];
    return record !== undefined && numbers[record] === number ? record : [];
  });
  return Uint32Array.from(found);
}

/** Takes the held-out records out of each corpus, and their copies out of them all. */
function holdOut(store: ExampleStore, corpora: readonly Records[], options: Options): Sides[] {
  const picked = corpora.map((records, at) => {
    const order = shuffledSamples(records.length, options.seed);
    const shuffled = records.map((_, place) => records[order(place)] as number);
    const [part, saved] = [store.parts[at] as StoredPart, options.saved?.[at]];
    const usual = pickShares(store, shuffled, options);
    if (!saved) return { shuffled, ...usual };
    if (saved.validation.length === 0 && usual.validation.length > 0)
      throw new InputError(
        `${options.splitFile} holds none of ${part.identity.name} out for validation. Repeat the options that it was made with.`,
      );
    return { shuffled, validation: recordsAt(store, part, saved.validation), test: recordsAt(store, part, saved.test) };
  });
  const held = joinRecords(...picked.flatMap(({ validation, test }) => [validation, test]));
  const isHeld = usesFirstRules(options) ? new Set(held) : undefined;
  return picked.map(({ shuffled, ...sides }, at) => {
    const train = isHeld ? kept(shuffled, (record) => !isHeld.has(record)) : without(store, shuffled, held);
    if (train.length > 0) return { ...sides, train };
    const subject = corpora.length > 1 ? store.parts[at]?.identity.name : "The data";
    const count = (isHeld ? shuffled : distinct(store, shuffled)).length;
    throw new InputError(
      `${subject} has only ${count} different records, and none is left to train on. Add some, or give \`valData\`.`,
    );
  });
}

/** With `testYields`, a test example that is also in the data is taken out of the test, and not out of training. */
export function divide(store: ExampleStore, options: Options, testYields: boolean): Division {
  const notices: string[] = [];
  const apart = (records: Records, others: Records, role: Role): Records => {
    const rest = usesFirstRules(options) ? records : without(store, records, others);
    if (rest.length > 0 || records.length === 0) return rest;
    notices.push(`The ${role} examples are trained on too, so their scores say nothing of unseen ones.`);
    return records;
  };
  const given = recordsFor(store, "train");
  const [[validation = NONE], [test = NONE]] = [recordsFor(store, "validation"), recordsFor(store, "test")];
  const own = given.map((records) => apart(apart(records, validation, "validation"), testYields ? NONE : test, "test"));
  const corpora = holdOut(store, own, options);
  const [records, held] = [totalLength(given), totalLength(corpora.map((sides) => sides.validation))];
  const copies = records - totalLength(corpora.flatMap(Object.values));
  if (copies > 0) notices.push(`Not trained on, as copies of held-out examples: ${copies} of ${records} records.`);
  // In a small table each row may be a fact of its own, which its author expects the model to know.
  if (!usesFirstRules(options) && held > 0 && records <= FEW_RECORDS) {
    notices.push(
      `Held out for validation, and so not learnt: ${held} of ${records} records. To learn them all, name the data as \`valData\` too.`,
    );
  }
  const tested = testYields ? apart(test, joinRecords(...corpora.map(({ train }) => train)), "test") : test;
  const seen = test.length - tested.length;
  if (seen > 0) notices.push(`Not scored, as the run has trained on them: ${seen} of ${test.length} test records.`);
  return { corpora, apart: { validation, test: tested }, own: own[0] as Records, notices };
}
