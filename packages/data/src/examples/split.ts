// Examples to train on, and examples that training never sees.

import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import type { DataOptions } from "../common/options.js";
import { sharesOf } from "../corpus/split.js";
import { savedSplits, writeSplitFile } from "../corpus/split-file.js";
import type { Role } from "../files/dataset-folder.js";
import { hashJson } from "../files/hashing.js";
import { heldOutPaths, type Part } from "../files/split-listing.js";
import { checkWeights, interleaved } from "../tokens/blend.js";
import type { Span } from "../tokens/spans.js";
import { type Division, type DivisionOptions, distinct, divide, joinRecords, recordsFor } from "./division.js";
import type { Example } from "./example.js";
import { type Label, type LabelSet, labelSetOf } from "./labels.js";
import { type ExampleList, joinLists } from "./list.js";
import type { ExampleModel } from "./record.js";
import { type ExampleStore, openStore, type Records, type StoredPart, type StoreOptions } from "./store.js";

export interface ExampleSplitOptions
  extends StoreOptions,
    Omit<DivisionOptions, "cacheDir">,
    Pick<DataOptions, "paths"> {
  /** The hash of a run that resumes. */
  readonly begunWith?: string | undefined;
}

export interface ExampleSplit {
  readonly train: ExampleList;
  /** Empty if the data has too few different examples. The corpora of a blend take turns in it, and in the test. */
  readonly validation: ExampleList;
  readonly test: ExampleList | undefined;
  /** The first few of the data, in its own order. */
  readonly first: readonly Example[];
  /** If the replies are a small set of labels. */
  readonly labels: LabelSet | undefined;
  /** Of the records whose replies could be labels. */
  labelled(role: "train" | "validation"): Iterable<Label>;
  /** How many of the training tokens are learnt. */
  readonly replyTokens: number;
  readonly skipped: number;
  /** Of the training and validation examples, and of a blend's weights. */
  readonly hash: string;
  readonly testHash: string;
  close(): void;
}

const FIRST_EXAMPLES = 3;
const EXAMPLES_A_TURN = 4096;

async function digestOf(
  lists: readonly ExampleList[],
  signal?: AbortSignal,
): Promise<{ hash: string; learnt: number[] }> {
  const hash = createHash("sha256");
  const learnt = lists.map(() => 0);
  for (const [part, list] of lists.entries()) {
    for (let at = 0; at < list.length; at++) {
      if (at % EXAMPLES_A_TURN === EXAMPLES_A_TURN - 1) await setImmediate().then(() => signal?.throwIfAborted());
      const { tokens, isReply } = list.at(at);
      hash.update(Int32Array.of(list.length, tokens.length)).update(tokens).update(isReply);
      (learnt[part] as number) += isReply.reduce((sum, one) => sum + one, 0);
    }
  }
  return { hash: hash.digest("hex"), learnt };
}

async function assemble(
  store: ExampleStore,
  { corpora, apart, own }: Division,
  { weights = [1], signal }: ExampleSplitOptions,
): Promise<Omit<ExampleSplit, "labels" | "skipped" | "close">> {
  const sidesOf = (role: Role): Records[] => corpora.map((sides) => sides[role]);
  const recordsOf = (role: Role): Records =>
    joinRecords(...(role === "train" ? [] : [apart[role]]), interleaved(sidesOf(role), weights));
  const [validated, tested] = [recordsOf("validation"), recordsOf("test")];
  const train = joinLists(sidesOf("train").map(store.examplesOf), weights);
  const [validation, test] = [store.examplesOf(validated), store.examplesOf(tested)];
  const key = [...sidesOf("train"), validated, tested].map((records) =>
    createHash("sha256").update(records).digest("hex"),
  );
  const { hash, learnt, testHash } = await store.remember(key, async () => ({
    ...(await digestOf([train, validation], signal)),
    testHash: (await digestOf([test], signal)).hash,
  }));
  return {
    ...{ train, validation, test: test.length > 0 ? test : undefined, testHash, replyTokens: learnt[0] as number },
    hash: train.blend ? hashJson([hash, train.blend.lists.map(({ length }) => length), weights]) : hash,
    first: [...store.examplesOf(own.subarray(0, FIRST_EXAMPLES))].slice(0, FIRST_EXAMPLES),
    *labelled(role: Role): Generator<Label> {
      for (const label of labelsOf(store, recordsOf(role))) if (label) yield label;
    },
  };
}

function* labelsOf(store: ExampleStore, records: Records): Generator<Label | undefined> {
  for (const record of records) yield store.labelOf(record);
}

function saveSplit(path: string, { parts, numbers }: ExampleStore, { corpora }: Division): Promise<void> {
  const spansOf = (records: Records): Span[] =>
    Array.from(records, (record) => ({ start: numbers[record] as number, length: 1 }));
  const splits = corpora.map(({ validation, test }, at) => ({
    ...(parts[at] as StoredPart).identity,
    ...{ validation: spansOf(validation), test: spansOf(test) },
  }));
  return writeSplitFile(path, splits);
}

/** The examples are cached, and are read from there until the split is closed. */
export async function splitExamples(
  model: ExampleModel,
  parts: readonly Part[],
  given: ExampleSplitOptions,
): Promise<ExampleSplit> {
  const options = { ...given, ...heldOutPaths(parts) };
  const { weights, paths, begunWith, splitFile, specialTokens } = options;
  // A stored run on one path may have any weights, which it never used.
  if (weights && (paths.length > 1 || begunWith === undefined)) checkWeights(weights, paths);
  const shares = sharesOf(options);
  const store = await openStore(model, parts, options);
  try {
    const trained = recordsFor(store, "train");
    const labels = await store.remember(["labels", trained.length, specialTokens], async () =>
      labelSetOf(labelsOf(store, distinct(store, joinRecords(...trained))), specialTokens),
    );
    const corpora = store.parts.slice(0, trained.length).map(({ identity }) => identity);
    const dividing = {
      ...options,
      shares,
      areLabelled: labels !== undefined,
      saved: await savedSplits(corpora, options),
    };
    let division = divide(store, dividing, false);
    let split = await assemble(store, division, options);
    // A run may be given test data after it has begun, when it is too late to keep that out of training.
    if ((begunWith ?? split.hash) !== split.hash) {
      division = divide(store, dividing, true);
      split = await assemble(store, division, options);
    }
    if (splitFile !== undefined && !dividing.saved) await saveSplit(splitFile, store, division);
    for (const notice of division.notices) options.onNotice?.(notice);
    return { ...split, labels, skipped: store.skipped, close: store.close };
  } catch (error) {
    store.close();
    throw error;
  }
}
