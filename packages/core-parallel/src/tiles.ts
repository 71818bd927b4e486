import type { Span } from "./shares.js";

/** A rectangle of a matrix. A vector counts as one column. */
export interface Tile {
  readonly rows: Span;
  readonly columns: Span;
}

/** A matrix or vector of which each rank of a tensor group holds some tiles, of one width, one below the other. */
export interface Split {
  /** These two are the whole's. */
  readonly shape: readonly number[];
  readonly rowBlocks: readonly number[];
  /** By rank. */
  readonly tiles: readonly (readonly Tile[])[];
}

export function wholeTile([rows = 1, columns = 1]: readonly number[]): Tile {
  return { rows: { first: 0, count: rows }, columns: { first: 0, count: columns } };
}

export function sizeOfTiles(tiles: readonly Tile[]): number {
  return tiles.reduce((sum, { rows, columns }) => sum + rows.count * columns.count, 0);
}

/** Calls `use` for each run of values that is unbroken both in the whole, which is `width` wide, and in the stacked tiles. */
function forRuns(
  tiles: readonly Tile[],
  width: number,
  use: (inWhole: number, inStack: number, count: number) => void,
): void {
  let inStack = 0;
  for (const { rows, columns } of tiles) {
    const step = columns.count === width ? rows.count : 1;
    for (let row = rows.first; row < rows.first + rows.count; row += step) {
      use(row * width + columns.first, inStack, step * columns.count);
      inStack += step * columns.count;
    }
  }
}

/** The tiles of `whole`, stacked. */
export function cutTiles(whole: Float32Array, width: number, tiles: readonly Tile[]): Float32Array {
  const stack = new Float32Array(sizeOfTiles(tiles));
  forRuns(tiles, width, (from, to, count) => stack.set(whole.subarray(from, from + count), to));
  return stack;
}

/** Undoes `cutTiles`. */
export function pasteTiles(whole: Float32Array, width: number, tiles: readonly Tile[], stack: Float32Array): void {
  forRuns(tiles, width, (to, from, count) => whole.set(stack.subarray(from, from + count), to));
}

/** The tiles that some rows of a stack of tiles cover. */
export function tilesOfRows(tiles: readonly Tile[], { first, count }: Span): Tile[] {
  let above = 0;
  return tiles.flatMap(({ rows, columns }) => {
    const [start, end] = [Math.max(first - above, 0), Math.min(first + count - above, rows.count)];
    above += rows.count;
    return start < end ? [{ rows: { first: rows.first + start, count: end - start }, columns }] : [];
  });
}
