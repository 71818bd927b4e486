// Lays the segments of a decoding pass out as a few padded batches, so that attention takes the same calls however many there are.
import { CACHE_BLOCK_TOKENS, type Segment } from "./decoding.js";

/** A segment with more rows than this is reading a prompt. The others would waste work if they were padded to its length. */
const FEW_ROWS = 16;
/** Up to this many keys, padding a short sequence to the longest costs less than a further batch would. */
const FEW_KEYS = 1024;

export interface PaddedBatch {
  readonly segments: number;
  /** Of each segment, with padding. A padding row repeats its segment's first. */
  readonly rows: number;
  readonly keys: number;
  /** [segments, rows]: the row of the pass. Undefined if they are all of its rows, in order. */
  readonly queries: Int32Array | undefined;
  /** [segments, keys]: the place in the cache. */
  readonly places: Int32Array;
  /** [segments, rows, 3]: a row sees the keys from the first number to below the second, and the one at the third. */
  readonly sight: Int32Array;
}

/** It needs two places after the cache's blocks. The first holds zeros, for padding, and the second takes what no row will read. */
export interface PaddedPlan {
  /** [rows]: the place of each row's key and value. */
  readonly written: Int32Array;
  /** Three at most. */
  readonly batches: readonly PaddedBatch[];
  /** [rows]: where each row is among those of the batches, end to end. Undefined if it is at its own number. */
  readonly order: Int32Array | undefined;
}

export const SPARE_PLACES: number = 2;

/** One of four lengths in each doubling, so that a device meets few shapes and can keep its plan for each. */
function paddedLength(keys: number): number {
  const step = Math.max(CACHE_BLOCK_TOKENS, 2 ** (Math.floor(Math.log2(keys)) - 2));
  return step * Math.ceil(keys / step);
}

const largest = (numbers: readonly number[]): number => numbers.reduce((most, each) => Math.max(most, each), 0);

const unlessInOrder = (rows: Int32Array, count: number): Int32Array | undefined =>
  rows.length === count && rows.every((row, at) => row === at) ? undefined : rows;

/** For a cache of `cacheBlocks` blocks. It throws for any other block, because a stray index would stop a GPU for good. */
export function paddedPlan(segments: readonly Segment[], cacheBlocks: number, window: number = Infinity): PaddedPlan {
  const zeros = cacheBlocks * CACHE_BLOCK_TOKENS;
  const windowStart = (position: number): number => Math.max(0, position + 1 - window);
  let total = 0;
  const spans = segments.map(
    ({ rows, start, blocks, positions = Array.from({ length: rows }, (_, row) => start + row) }) => {
      const firstKey = windowStart(positions.reduce((least, position) => Math.min(least, position)));
      const placeOf = (slot: number): number => {
        const block = blocks[Math.floor(slot / CACHE_BLOCK_TOKENS)] ?? -1;
        if (block >= 0 && block < cacheBlocks) return block * CACHE_BLOCK_TOKENS + (slot % CACHE_BLOCK_TOKENS);
        if (block === -1 && slot < firstKey) return zeros + 1;
        throw new RangeError(`Block ${block} is outside a cache of ${cacheBlocks}`);
      };
      total += rows;
      return { rows, start, positions, firstRow: total - rows, firstKey, keys: start + rows - firstKey, placeOf };
    },
  );

  const [written, order] = [new Int32Array(total), new Int32Array(total)];
  const longest = largest(spans.map(({ rows, keys }) => (rows > FEW_ROWS ? 0 : keys)));
  const kindOf = ({ rows, keys }: (typeof spans)[number]): number =>
    rows > FEW_ROWS ? 2 : Number(longest > FEW_KEYS && 4 * keys > longest);
  const batches: PaddedBatch[] = [];
  let paddedRows = 0;
  for (const kind of new Set(spans.map(kindOf))) {
    const members = spans.filter((span) => kindOf(span) === kind);
    const rows = largest(members.map((span) => span.rows));
    const keys = paddedLength(largest(members.map((span) => span.keys)));
    const [queries, sight] = [new Int32Array(members.length * rows), new Int32Array(3 * members.length * rows)];
    const places = new Int32Array(members.length * keys).fill(zeros);
    for (const [member, { start, positions, firstRow, firstKey, placeOf, ...own }] of members.entries()) {
      for (let key = 0; key < own.keys; key++) places[member * keys + key] = placeOf(firstKey + key);
      for (let padded = 0; padded < rows; padded++) {
        const [at, row] = [member * rows + padded, padded < own.rows ? padded : 0];
        const position = positions[row] as number;
        queries[at] = firstRow + row;
        // A row that looks ahead ends on the key at its position, and any other on its own.
        sight.set(
          [windowStart(position) - firstKey, position - firstKey, Math.max(position, start + row) - firstKey],
          3 * at,
        );
        if (padded >= own.rows) continue;
        written[firstRow + row] = placeOf(start + row);
        order[firstRow + row] = paddedRows + at;
      }
    }
    batches.push({ segments: members.length, rows, keys, queries: unlessInOrder(queries, total), places, sight });
    paddedRows += queries.length;
  }
  return { written, batches, order: unlessInOrder(order, paddedRows) };
}
