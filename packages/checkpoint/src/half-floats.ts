/** Widens 16-bit floats to fp32, which holds every one of them exactly. Both arrays have the same length. */
export type Widen = (words: Uint16Array, output: Float32Array) => void;

/** A bf16 number is the top half of an fp32 one. */
export function widenBf16(words: Uint16Array, output: Float32Array): void {
  const bits = bitsOf(output);
  for (let index = 0; index < words.length; index++) bits[index] = (words[index] as number) << 16;
}

/** Rounds to the nearest bf16 number, and halfway cases away from zero. */
export function narrowToBf16(values: Float32Array, words: Uint16Array): void {
  const bits = bitsOf(values);
  for (let index = 0; index < bits.length; index++) words[index] = ((bits[index] as number) + 0x8000) >>> 16;
}

/** The fp32 bits of every fp16 number, made on first use. */
let f16Table: Uint32Array | undefined;

export function widenF16(words: Uint16Array, output: Float32Array): void {
  f16Table ??= tabulateF16();
  const table = f16Table;
  const bits = bitsOf(output);
  for (let index = 0; index < words.length; index++) bits[index] = table[words[index] as number] as number;
}

/** An fp16 number has a sign bit, 5 exponent bits biased by 15, and 10 fraction bits. */
function tabulateF16(): Uint32Array {
  const values = new Float32Array(1 << 16);
  const bits = bitsOf(values);
  for (let word = 0; word < values.length; word++) {
    const sign = word & 0x8000;
    const exponent = (word >> 10) & 0x1f;
    const fraction = word & 0x3ff;
    if (exponent === 0) {
      // Subnormal in fp16 but normal in fp32, so the bits cannot just be moved.
      values[word] = (sign ? -fraction : fraction) * 2 ** -24;
    } else {
      const wideExponent = exponent === 0x1f ? 0xff : exponent - 15 + 127;
      bits[word] = (sign << 16) | (wideExponent << 23) | (fraction << 13);
    }
  }
  return bits;
}

function bitsOf(values: Float32Array): Uint32Array {
  return new Uint32Array(values.buffer, values.byteOffset, values.length);
}
