import { Draws, shuffledSample } from "../common/random.js";
import type { Example } from "../examples/example.js";
import { type ArrangedBatch, batchOf, type Sample } from "./rows.js";

/** The most batches that are sorted together. More would leave less to chance. */
const GROUPED_BATCHES = 50;
/** How many rows are kept open for a further example. */
const OPEN_PACKS = 64;

/** As `Sampler`: a batch depends only on the seed and its samples' numbers. */
export interface BatchSource {
  readonly samplesPerEpoch: number;
  batch(firstSample: number, count: number): ArrangedBatch;
}

const rowsOf = ({ tokens }: Example): number => tokens.length - 1;

function sampleOf({ tokens, isReply }: Example): Sample {
  return { inputs: tokens.subarray(0, -1), targets: tokens.subarray(1).map((id, at) => (isReply[at + 1] ? id : -1)) };
}

function batchOfExamples(samples: readonly Sample[]): ArrangedBatch {
  return { ...batchOf(samples), lengths: Int32Array.from(samples, ({ inputs }) => inputs.length) };
}

/** An example in each row. */
export const paddedBatch = (examples: readonly Example[]): ArrangedBatch => batchOfExamples(examples.map(sampleOf));

/** Shuffles, and sorts a few batches at a time. The longest of all goes first, so that too little memory shows at once. */
function groupedOrder(examples: readonly Example[], batchSize: number, draws: Draws): Example[] {
  const chunk = batchSize * Math.max(1, Math.min(GROUPED_BATCHES, Math.floor(examples.length / (4 * batchSize))));
  const left = draws.shuffled(examples);
  const order = Array.from({ length: Math.ceil(left.length / chunk) }, (_, at) =>
    left.slice(at * chunk, (at + 1) * chunk).sort((one, other) => rowsOf(other) - rowsOf(one)),
  ).flat();
  const longest = order.reduce((best, one, at) => (rowsOf(one) > rowsOf(order[best] as Example) ? at : best), 0);
  return order.with(0, order[longest] as Example).with(longest, order[0] as Example);
}

/** Batches of examples of about the same length, so that there is little padding. */
export function groupedByLength(examples: readonly Example[], batchSize: number, seed: number): BatchSource {
  let latest: { epoch: number; order: Example[] } | undefined;
  const exampleAt = (sample: number): Example => {
    const epoch = Math.floor(sample / examples.length);
    if (latest?.epoch !== epoch)
      latest = { epoch, order: groupedOrder(examples, batchSize, new Draws("grouped", seed, epoch)) };
    return latest.order[sample % examples.length] as Example;
  };
  return {
    samplesPerEpoch: examples.length,
    batch: (firstSample, count) => paddedBatch(Array.from({ length: count }, (_, row) => exampleAt(firstSample + row))),
  };
}

/** Each example starts at position 0 and sees no other, so it is learnt exactly as it would be alone. */
function packedSample(pack: readonly Example[]): Sample {
  const samples = pack.map(sampleOf);
  const positions = pack.flatMap((example) => [...Array(rowsOf(example)).keys()]);
  return {
    inputs: samples.flatMap(({ inputs }) => Array.from(inputs)),
    targets: samples.flatMap(({ targets }) => Array.from(targets)),
    positions,
    visible: positions.flatMap((position, at) => [at - position, at + 1]),
  };
}

/** Rows of several whole examples each. */
export function packed(examples: readonly Example[], sequenceLength: number, seed: number): BatchSource {
  const packs: { members: Example[]; room: number }[] = [];
  for (const example of new Draws("packed", seed).shuffled(examples)) {
    let pack = packs.slice(-OPEN_PACKS).find(({ room }) => room >= rowsOf(example));
    if (!pack) {
      pack = { members: [], room: sequenceLength };
      packs.push(pack);
    }
    pack.members.push(example);
    pack.room -= rowsOf(example);
  }
  const sampleAt = (sample: number): Sample =>
    packedSample(packs[shuffledSample(sample, packs.length, seed)]?.members ?? []);
  return {
    samplesPerEpoch: packs.length,
    batch: (firstSample, count) =>
      batchOfExamples(Array.from({ length: count }, (_, row) => sampleAt(firstSample + row))),
  };
}
