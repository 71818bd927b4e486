// Which examples each sample of a run has. Stored runs resume by these very orders.

import { Draws } from "../common/random.js";
import { shuffledBlend } from "../tokens/blend.js";
import type { Example } from "./example.js";
import { indicesBelow, startsOf } from "./indices.js";
import type { ExampleList } from "./list.js";

/** The most batches that are sorted together. More would leave less to chance. */
const GROUPED_BATCHES = 50;
/** How many rows are kept open for a further example. */
const OPEN_PACKS = 64;

interface Order<Sample> {
  readonly samplesPerEpoch: number;
  /** The numbers run on across epochs. */
  at(sample: number): Sample;
}

const corporaOf = (list: ExampleList): NonNullable<ExampleList["blend"]> =>
  list.blend ?? { lists: [list], weights: [1] };

/** The index of each sample's example. The corpora of a blend take turns, and each goes through epochs of its own. */
export function shuffledOrder(examples: ExampleList, seed: number): (sample: number) => number {
  const { lists, weights } = corporaOf(examples);
  const sizes = lists.map(({ length }) => length);
  const [draw, starts] = [shuffledBlend(sizes, weights, seed), startsOf(sizes.length, sizes)];
  return (sample) => {
    const { part, index } = draw(sample);
    return (starts[part] as number) + index;
  };
}

/** Shuffles, and sorts a few batches at a time. The longest of all goes first, so that too little memory shows at once. */
function groupedEpoch(examples: ExampleList, batchSize: number, seed: number, epoch: number): Uint32Array {
  const { length, lengths, blend } = examples;
  const indexOf = blend && shuffledOrder(examples, seed);
  const order = indexOf
    ? new Uint32Array(length).map((_, at) => indexOf(epoch * length + at))
    : new Draws("grouped", seed, epoch).shuffle(indicesBelow(length));
  const longer = (one: number, other: number): number => (lengths[other] as number) - (lengths[one] as number);
  const chunk = batchSize * Math.max(1, Math.min(GROUPED_BATCHES, Math.floor(length / (4 * batchSize))));
  for (let first = 0; first < length; first += chunk) order.subarray(first, first + chunk).sort(longer);
  const longest = order.reduce((best, index, at) => (longer(index, order[best] as number) < 0 ? at : best), 0);
  [order[0], order[longest]] = [order[longest] as number, order[0] as number];
  return order;
}

/** The examples of a batch are of about the same length. */
export function groupedOrder(examples: ExampleList, batchSize: number, seed: number): Order<Example> {
  let latest: { epoch: number; order: Uint32Array } | undefined;
  return {
    samplesPerEpoch: examples.length,
    at(sample: number): Example {
      const epoch = Math.floor(sample / examples.length);
      if (latest?.epoch !== epoch) latest = { epoch, order: groupedEpoch(examples, batchSize, seed, epoch) };
      return examples.at(latest.order[sample % examples.length] as number);
    },
  };
}

/** Each example goes in the first of the latest packs that has room. */
function packsOf(examples: ExampleList, sequenceLength: number, seed: number): Order<Example[]> {
  // A pack is a chain: its last example, and then each one's `previous`, down to -1.
  const [lasts, previous] = [new Int32Array(examples.length).fill(-1), new Int32Array(examples.length)];
  const used = new Uint32Array(examples.length);
  let count = 0;
  for (const index of new Draws("packed", seed).shuffle(indicesBelow(examples.length))) {
    const rows = (examples.lengths[index] as number) - 1;
    let pack = Math.max(0, count - OPEN_PACKS);
    while (pack < count && (used[pack] as number) + rows > sequenceLength) pack++;
    count = Math.max(count, pack + 1);
    [previous[index], lasts[pack], used[pack]] = [lasts[pack] as number, index, (used[pack] as number) + rows];
  }
  return {
    samplesPerEpoch: count,
    at(pack: number): Example[] {
      const members: Example[] = [];
      for (let index = lasts[pack] as number; index >= 0; index = previous[index] as number)
        members.push(examples.at(index));
      return members.reverse();
    },
  };
}

/** Each sample is as many whole examples of one corpus as fit in a sequence. */
export function packedOrder(examples: ExampleList, sequenceLength: number, seed: number): Order<Example[]> {
  const { lists, weights } = corporaOf(examples);
  const packs = lists.map((list) => packsOf(list, sequenceLength, seed));
  const sizes = packs.map(({ samplesPerEpoch }) => samplesPerEpoch);
  const draw = shuffledBlend(sizes, weights, seed);
  return {
    samplesPerEpoch: sizes.reduce((sum, size) => sum + size),
    at(sample: number): Example[] {
      const { part, index } = draw(sample);
      return (packs[part] as Order<Example[]>).at(index);
    },
  };
}
