// fp16 numbers, by the million: @petamoriken/float16 takes longer over one scale than the search for it does.

const single = new Float32Array(1);
const bits = new Uint32Array(single.buffer);

/** The smallest fp16 numbers, which are those below 2^-14, are this far apart. */
export const FINEST_HALF: number = 2 ** -24;
export const LARGEST_HALF = 65_504;

/** The nearest fp16 number, with halfway cases away from zero. It does not overflow. */
export function roundToHalf(value: number): number {
  if (Math.abs(value) < 2 ** -14) return Math.sign(value) * Math.round(Math.abs(value) / FINEST_HALF) * FINEST_HALF;
  single[0] = value;
  bits[0] = ((bits[0] as number) + 0x1000) & ~0x1fff;
  return single[0];
}

/** The bits of a number that fp16 holds exactly. */
export function wordOfHalf(value: number): number {
  single[0] = value;
  const word = bits[0] as number;
  const size = Math.abs(value);
  return ((word >>> 16) & 0x8000) | (size < 2 ** -14 ? size / FINEST_HALF : ((word & 0x7fffffff) >>> 13) - (112 << 10));
}
