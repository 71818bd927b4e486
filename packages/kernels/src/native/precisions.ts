// Which products take which of the addon's kernels.
import { PRECISIONS, type Precision } from "../ops.js";

/** The 16-bit products that each instruction set has instructions for. Any other set keeps fp32. */
const SIXTEEN_BITS: Readonly<Record<string, Precision>> = {
  avx2: "int16",
  "avx2-vnni": "int16",
  avx512: "int16",
  "avx512-vnni": "int16",
  "avx512-bf16": "bf16",
  amx: "bf16",
};

export const sixteenBitsOn = (instructionSet: string): Precision => SIXTEEN_BITS[instructionSet] ?? "fp32";

/**
 * Bytes are chosen only where they were measured to reach a loss sooner: in pretraining, on AVX2's kernel. A pretrained
 * model may have outliers that they would harm.
 */
export function usualPrecisionOn(instructionSet: string, fromScratch: boolean): Precision {
  return fromScratch && instructionSet === "avx2" ? "int8" : sixteenBitsOn(instructionSet);
}

/** Places in `PRECISIONS`. */
export interface ProductPrecisions {
  /** For products with large weights. */
  readonly usual: number;
  /** For those that 8 bits would harm or would not speed up. With any other precision, it is `usual`. */
  readonly fine: number;
  readonly muon: number;
}

export function productPrecisions(precision: Precision, instructionSet: string): ProductPrecisions {
  const fine = precision === "int8" ? sixteenBitsOn(instructionSet) : precision;
  // Muon takes fewer products in int16 than it can in bf16, for no more error, and vectors multiply both at one rate.
  const muon = fine === "bf16" && instructionSet === "avx512-bf16" ? "int16" : fine;
  return { usual: PRECISIONS.indexOf(precision), fine: PRECISIONS.indexOf(fine), muon: PRECISIONS.indexOf(muon) };
}
