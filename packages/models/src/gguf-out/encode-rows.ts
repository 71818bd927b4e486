import { InputError } from "@offramp/base";
import { narrowToBf16 } from "@offramp/checkpoint";
import { LARGEST_HALF, roundToHalf, wordOfHalf } from "./half.js";
import { packBlocks } from "./pack-blocks.js";
import { roundRows, type SearchedGrid } from "./round-rows.js";

/** The types that can be made from floats. Any other is only ever copied from a GGUF file. */
export type EncodedType = SearchedGrid | "F32" | "BF16" | "F16";

function checkFitsHalf(numbers: Float32Array | undefined, type: EncodedType): void {
  if (numbers?.some((number) => !(Math.abs(number) <= LARGEST_HALF)))
    throw new InputError(`The model has weights that are too large for ${type}. Export it without \`weightType\`.`);
}

/** The bytes of whole rows. */
export function encodeRows(values: Float32Array, type: EncodedType): Uint8Array {
  if (type === "F32") return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
  if (type === "BF16" || type === "F16") {
    const words = new Uint16Array(values.length);
    if (type === "BF16") narrowToBf16(values, words);
    else {
      checkFitsHalf(values, type);
      for (let at = 0; at < values.length; at++) words[at] = wordOfHalf(roundToHalf(values[at] as number));
    }
    return new Uint8Array(words.buffer);
  }
  const rows = roundRows(values, type);
  for (const numbers of [rows.scales, rows.offsets]) checkFitsHalf(numbers, type);
  return packBlocks(rows);
}
