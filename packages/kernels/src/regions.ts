import { matrixShape, type Tensor } from "./tensor.js";

/** `count` consecutive numbers of a tensor or, with `rows`, `count` consecutive columns in those rows of a matrix. */
export interface Region {
  readonly tensor: Tensor;
  readonly first: number;
  readonly count: number;
  readonly rows?: { readonly first: number; readonly count: number } | undefined;
}

export interface Combination {
  /** Of a variable. */
  readonly target: Region;
  /** As many numbers, of another tensor. Both are taken row by row. */
  readonly source?: Region | undefined;
}

/** A region as a rectangle of its tensor, whose numbers are read as `height` rows of `width`. */
export interface Rectangle {
  readonly height: number;
  readonly width: number;
  readonly top: number;
  readonly rows: number;
  readonly left: number;
  readonly columns: number;
}

export function rectangleOf({ tensor, first, count, rows }: Region): Rectangle {
  const [height, width] = rows ? matrixShape(tensor) : [1, tensor.size];
  const { first: top, count: length } = rows ?? { first: 0, count: 1 };
  if (Math.min(first, count, top, length) < 0 || first + count > width || top + length > height)
    throw new RangeError(`a region lies outside its tensor of shape [${tensor.shape}]`);
  return { height, width, top, rows: length, left: first, columns: count };
}

/** Those that have any numbers. Throws unless each source is as large as its target. */
export function checkCombinations(combinations: readonly Combination[]): Combination[] {
  const sizeOf = ({ rows, columns }: Rectangle): number => rows * columns;
  return combinations.filter(({ target, source = target }) => {
    const [wanted, given] = [sizeOf(rectangleOf(target)), sizeOf(rectangleOf(source))];
    if (wanted !== given) throw new RangeError(`expected ${wanted} numbers, not ${given}`);
    return wanted > 0;
  });
}
