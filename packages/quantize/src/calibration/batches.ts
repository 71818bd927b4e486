import { CACHE_BLOCK_TOKENS } from "@offramp/kernels";
import type { CachedRows, Tokens } from "@offramp/transformer";

/** Enough rows that adding to a Hessian costs more than reading and writing it. */
const BATCH_TOKENS = 1024;

/** Whole sequences, end to end, for one pass. */
export interface Batch {
  readonly tokens: Tokens;
  readonly segments: readonly CachedRows[];
  /** Of the cache. */
  readonly blocks: number;
}

function layOut(sequences: readonly Int32Array[]): Batch {
  let blocks = 0;
  const segments = sequences.map(({ length: rows }) => {
    const table = Array.from({ length: Math.ceil(rows / CACHE_BLOCK_TOKENS) }, () => blocks++);
    return { rows, start: 0, tables: { full: table, windowed: table } };
  });
  const ids = Int32Array.from(sequences.flatMap((sequence) => [...sequence]));
  const positions = Int32Array.from(sequences.flatMap((sequence) => [...sequence.keys()]));
  return { tokens: { ids, positions }, segments, blocks };
}

export function batchesOf(sequences: readonly Int32Array[]): Batch[] {
  const groups: Int32Array[][] = [];
  let room = 0;
  for (const sequence of sequences.filter(({ length }) => length > 0)) {
    if (room <= 0) {
      groups.push([]);
      room = BATCH_TOKENS;
    }
    groups.at(-1)?.push(sequence);
    room -= sequence.length;
  }
  return groups.map(layOut);
}
