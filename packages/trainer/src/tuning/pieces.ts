// Which tokens a step trains on.

import { shuffledSample } from "@offramp/data";
import type { Head, TokenBatch } from "@offramp/early-exit";
import type { TuningConfig } from "./resolve.js";

/** Long enough for a drafter to read its own features, and for the disk. */
const SHORTEST_PIECE = 8;

/** Consecutive positions of one sequence. */
export interface Piece {
  readonly sequence: number;
  readonly start: number;
  readonly length: number;
}

export function wholeSequences(first: number, count: number, length: number): Piece[] {
  return Array.from({ length: count }, (_, at) => ({ sequence: first + at, start: 0, length }));
}

/**
 * Heads without attention take each row alone, so with stored states a step can mix pieces of many sequences. That
 * teaches as much as twice the steps on whole ones, whose rows are much alike.
 */
export function pieceLengthOf(students: readonly Head[], { distillation, training }: TuningConfig): number {
  const { seqLength: sequenceLength } = training;
  const attends = students.some(({ mixers }) => mixers.length > 0);
  let length = distillation && !attends ? Math.min(SHORTEST_PIECE, sequenceLength) : sequenceLength;
  while (sequenceLength % length !== 0) length++;
  return length;
}

/** Each piece of the `sequences` comes once in an epoch. */
export function piecesAt(step: number, sequences: number, length: number, { training }: TuningConfig): Piece[] {
  const { batchSize, seqLength: sequenceLength, seed } = training;
  const inSequence = sequenceLength / length;
  const count = batchSize * inSequence;
  return Array.from({ length: count }, (_, at) => {
    const piece = shuffledSample((step - 1) * count + at, sequences * inSequence, seed);
    return { sequence: Math.floor(piece / inSequence), start: (piece % inSequence) * length, length };
  });
}

/** The pieces end to end. `tokensOf` gives a sequence with the token that follows it. */
export function batchOf(
  pieces: readonly Piece[],
  tokensOf: (sequence: number) => Int32Array,
  sequenceLength: number,
): TokenBatch {
  const runs = pieces.map(({ sequence, start, length }) => [...tokensOf(sequence).subarray(start, start + length + 1)]);
  return {
    inputs: Int32Array.from(runs.flatMap((run) => run.slice(0, -1))),
    targets: Int32Array.from(runs.flatMap((run) => run.slice(1))),
    sequenceLength,
  };
}
