import type { Example } from "../examples/example.js";
import type { ExampleList } from "../examples/list.js";
import { groupedOrder, packedOrder } from "../examples/order.js";
import { type ArrangedBatch, batchOf, type Sample } from "./rows.js";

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

/** Batches of examples of about the same length, so that there is little padding. */
export function groupedByLength(examples: ExampleList, batchSize: number, seed: number): BatchSource {
  const { samplesPerEpoch, at: exampleAt } = groupedOrder(examples, batchSize, seed);
  return {
    samplesPerEpoch,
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
export function packed(examples: ExampleList, sequenceLength: number, seed: number): BatchSource {
  const { samplesPerEpoch, at } = packedOrder(examples, sequenceLength, seed);
  const sampleAt = (sample: number): Sample => packedSample(at(sample));
  return {
    samplesPerEpoch,
    batch: (firstSample, count) =>
      batchOfExamples(Array.from({ length: count }, (_, row) => sampleAt(firstSample + row))),
  };
}
