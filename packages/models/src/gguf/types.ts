// The numbers by which a GGUF file names the types of its tensors, and its own mix of them.
import { GRIDS, type GridName, type MatrixType } from "@offramp/kernels";

export interface TensorType {
  readonly id: number;
  readonly name: string;
  /** A block holds `span` consecutive weights of a row in so many `bytes`. */
  readonly span: number;
  readonly bytes: number;
  /** How the native backend holds the same values. */
  readonly heldAs: MatrixType;
}

const blocks = (id: number, name: GridName, bytes: number): TensorType => ({
  ...{ id, name, bytes },
  ...{ span: GRIDS[name].span, heldAs: name },
});

export const TENSOR_TYPES: readonly TensorType[] = [
  { id: 0, name: "F32", span: 1, bytes: 4, heldAs: "fp32" },
  { id: 1, name: "F16", span: 1, bytes: 2, heldAs: "fp16" },
  { id: 30, name: "BF16", span: 1, bytes: 2, heldAs: "bf16" },
  blocks(8, "Q8_0", 34),
  blocks(2, "Q4_0", 18),
  blocks(3, "Q4_1", 20),
  blocks(6, "Q5_0", 22),
  blocks(7, "Q5_1", 24),
  blocks(10, "Q2_K", 84),
  blocks(11, "Q3_K", 110),
  blocks(12, "Q4_K", 144),
  blocks(13, "Q5_K", 176),
  blocks(14, "Q6_K", 210),
  blocks(20, "IQ4_NL", 18),
  blocks(23, "IQ4_XS", 136),
];

/** Those that we only name, to refuse them. */
export const OTHER_TENSOR_TYPES: Readonly<Record<number, string>> = {
  ...{ 9: "Q8_1", 15: "Q8_K", 16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 21: "IQ3_S", 22: "IQ2_S" },
  ...{ 24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64", 29: "IQ1_M", 31: "Q4_0_4_4", 32: "Q4_0_4_8" },
  ...{ 33: "Q4_0_8_8", 34: "TQ1_0", 35: "TQ2_0", 39: "MXFP4", 40: "NVFP4", 41: "Q1_0" },
};

/** By `general.file_type`. */
export const FILE_TYPES: Readonly<Record<number, string>> = {
  ...{ 0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 7: "Q8_0", 8: "Q5_0", 9: "Q5_1", 10: "Q2_K", 11: "Q3_K_S" },
  ...{ 12: "Q3_K_M", 13: "Q3_K_L", 14: "Q4_K_S", 15: "Q4_K_M", 16: "Q5_K_S", 17: "Q5_K_M", 18: "Q6_K" },
  ...{ 21: "Q2_K_S", 25: "IQ4_NL", 30: "IQ4_XS", 32: "BF16" },
};

export const typeNamed = (name: string): TensorType => TENSOR_TYPES.find((type) => type.name === name) as TensorType;
