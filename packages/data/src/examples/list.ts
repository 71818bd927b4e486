// Examples that are read when they are asked for. Only their lengths are in memory.

import { blendForTraining } from "../tokens/blend.js";
import { endToEnd, firstWhere } from "../tokens/spans.js";
import { composite, type TokenStream } from "../tokens/stream.js";
import type { Example } from "./example.js";
import { indicesBelow, joined, kept, startsOf } from "./indices.js";

export interface ExampleList extends Iterable<Example> {
  readonly length: number;
  /** [length]: in tokens. */
  readonly lengths: Uint32Array;
  /** The corpora of a blend, which the list has end to end. */
  readonly blend?: { readonly lists: readonly ExampleList[]; readonly weights: readonly number[] };
  at(index: number): Example;
}

export function listOf(lengths: Uint32Array, at: (index: number) => Example): ExampleList {
  return {
    ...{ length: lengths.length, lengths, at },
    *[Symbol.iterator](): Generator<Example> {
      for (let index = 0; index < lengths.length; index++) yield at(index);
    },
  };
}

export const tokensIn = ({ lengths }: ExampleList): number => lengths.reduce((sum, length) => sum + length, 0);

/** With `weights`, it is a blend. */
export function joinLists(lists: readonly ExampleList[], weights?: readonly number[]): ExampleList {
  if (lists.length === 1) return lists[0] as ExampleList;
  const restAt = endToEnd(lists);
  const lengths = lists.map(({ lengths }) => lengths);
  const all = listOf(joined<Uint32Array>(Uint32Array, lengths), (index) => {
    const { part, start } = restAt(index);
    return part.at(start);
  });
  return weights ? { ...all, blend: { lists, weights } } : all;
}

export function sliceList({ lengths, at }: ExampleList, start: number, end?: number): ExampleList {
  return listOf(lengths.subarray(start, end), (index) => at(start + index));
}

/** The first `lengthOf` tokens of each example, without those of which that is none. It reads every one. */
export function beginningsOf(list: ExampleList, lengthOf: (example: Example) => number): ExampleList {
  if (list.blend) {
    const lists = list.blend.lists.map((each) => beginningsOf(each, lengthOf));
    const hasAny = (_: unknown, at: number): boolean => (lists[at] as ExampleList).length > 0;
    return joinLists(lists.filter(hasAny), lists.some(hasAny) ? list.blend.weights.filter(hasAny) : undefined);
  }
  const all = list.lengths.map((_, at) => lengthOf(list.at(at)));
  const indices = kept(indicesBelow(list.length), (at) => (all[at] as number) > 0);
  const lengths = indices.map((at) => all[at] as number);
  return listOf(lengths, (at) => {
    const { tokens, isReply } = list.at(indices[at] as number);
    return { tokens: tokens.subarray(0, lengths[at]), isReply: isReply.subarray(0, lengths[at]) };
  });
}

/** The examples end to end, as text. */
export function streamOf(list: ExampleList): TokenStream {
  if (list.blend) return blendForTraining(list.blend.lists.map(streamOf), list.blend.weights);
  const starts = startsOf(list.length, list.lengths);
  return composite(starts[list.length] as number, [], (position) => {
    const at = firstWhere(starts.length, (index) => (starts[index] as number) > position) - 1;
    const [{ tokens }, start] = [list.at(at), position - (starts[at] as number)];
    const part = { read: (from: number, count: number) => tokens.subarray(from, from + count) };
    return { part, start, length: tokens.length - start };
  });
}
