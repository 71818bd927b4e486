// The ways in which weights are held as small integers, whatever layout a file or a kernel then gives them.

/** weight = scale * factor * levels[code] - offset * offsetFactor */
export interface Grid {
  /** Of a code. */
  readonly bits: number;
  /** What each code stands for, in rising order. */
  readonly levels: Int8Array;
  /** So many consecutive weights of a row share a scale, and any offset. */
  readonly span: number;
  /** So many share a factor. Where that is the whole span, there are no factors. */
  readonly group: number;
  readonly hasOffsets: boolean;
  /** Whether the numbers are those of each span's Walsh-Hadamard transform. Such scales are bf16 numbers, and others fp16. */
  readonly rotated: boolean;
}

const even = (bits: number, lowest: number): Int8Array => Int8Array.from({ length: 2 ** bits }, (_, at) => lowest + at);
const centred = (bits: number): Int8Array => even(bits, -(2 ** (bits - 1)));

/**
 * Rotated weights are nearly Gaussian. These are Lloyd's levels for blocks of 64 with a signed scale, which have a fifth
 * less squared error than even ones. They fit in six bits, so that AVX2 can add several products in 16.
 */
const BELL_LEVELS: Int8Array = Int8Array.of(-32, -23, -18, -14, -10, -7, -4, -1, 2, 5, 8, 11, 14, 18, 23, 29);
const IQ4_LEVELS: Int8Array = Int8Array.of(-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113);

function grid(levels: Int8Array, span: number, group: number, kind?: "offsets" | "rotated"): Grid {
  const bits = Math.log2(levels.length);
  return { bits, levels, span, group, hasOffsets: kind === "offsets", rotated: kind === "rotated" };
}

/** Ours, and then GGUF's under their own names. */
export const GRIDS = {
  int8: grid(centred(8), 64, 64, "rotated"),
  int6: grid(centred(6), 64, 64, "rotated"),
  int5: grid(centred(5), 64, 64, "rotated"),
  int4: grid(BELL_LEVELS, 64, 64, "rotated"),
  Q8_0: grid(centred(8), 32, 32),
  Q5_0: grid(centred(5), 32, 32),
  Q5_1: grid(even(5, 0), 32, 32, "offsets"),
  Q4_0: grid(centred(4), 32, 32),
  Q4_1: grid(even(4, 0), 32, 32, "offsets"),
  IQ4_NL: grid(IQ4_LEVELS, 32, 32),
  IQ4_XS: grid(IQ4_LEVELS, 256, 32),
  Q6_K: grid(centred(6), 256, 16),
  Q5_K: grid(even(5, 0), 256, 32, "offsets"),
  Q4_K: grid(even(4, 0), 256, 32, "offsets"),
  Q3_K: grid(centred(3), 256, 16),
  Q2_K: grid(even(2, 0), 256, 16, "offsets"),
} as const satisfies Record<string, Grid>;
export type GridName = keyof typeof GRIDS;

/** Whole rows on a grid. A row is `spans` spans long: rotated ones are padded with zeros to that before they are rotated. */
export interface RoundedRows {
  readonly grid: GridName;
  /** [rows, spans * span]. int8 never has the code 0, so that its levels can be negated. */
  readonly codes: Uint8Array;
  /** [rows, spans], of either sign. */
  readonly scales: Float32Array;
  readonly offsets?: Float32Array | undefined;
  /** [rows, spans * span / group] */
  readonly factors?: Int8Array | undefined;
  readonly offsetFactors?: Int8Array | undefined;
}

/** Replaces each 64 numbers with their Walsh-Hadamard transform, in Sylvester's order, which is its own inverse. */
export function rotateBlocks(values: Float32Array): void {
  for (let distance = 1; distance < 64; distance *= 2) {
    const scale = distance === 1 ? 0.125 : 1;
    for (let first = 0; first < values.length; first += 2 * distance) {
      for (let at = first; at < first + distance; at++) {
        const [one, other] = [scale * (values[at] as number), scale * (values[at + distance] as number)];
        values[at] = one + other;
        values[at + distance] = one - other;
      }
    }
  }
}

/** The weights that `rounded` stands for, as [rows, inputs], in a matrix with those `inputScales`. */
export function restoreRows(rounded: RoundedRows, inputs: number, inputScales?: Float32Array): Float32Array {
  const { codes, scales, offsets, factors, offsetFactors } = rounded;
  const { levels, span, group, rotated } = GRIDS[rounded.grid];
  const values = new Float32Array(codes.length);
  for (let first = 0, index = 0; first < codes.length; first += group, index++) {
    const own = Math.floor(first / span);
    const step = Math.fround((scales[own] as number) * (factors?.[index] ?? 1));
    const offset = Math.fround((offsets?.[own] ?? 0) * (offsetFactors?.[index] ?? 1));
    for (let at = first; at < first + group; at++) values[at] = step * (levels[codes[at] as number] as number) - offset;
  }
  if (rotated) rotateBlocks(values);
  const padded = Math.ceil(inputs / span) * span;
  const rows = codes.length / padded;
  for (let row = 1; padded > inputs && row < rows; row++)
    values.copyWithin(row * inputs, row * padded, row * padded + inputs);
  for (let row = 0; inputScales && row < rows; row++)
    for (let at = 0; at < inputs; at++) (values[row * inputs + at] as number) *= inputScales[at] as number;
  return values.subarray(0, rows * inputs);
}
