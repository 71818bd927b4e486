import { checkRow, refusal, type Tensor, type TensorRow } from "../tensor.js";
import type { Loan } from "./buffer-pool.js";

/** Of all the native backends of a thread, which take each other's tensors. */
let live: number = 0;

export const liveTensors = (): number => live;

/** A shape over an array. */
export class NativeTensor implements Tensor {
  readonly dtype = "float32";
  readonly size: number;

  constructor(
    readonly shape: readonly number[],
    /** In fp32, or else in bf16. */
    public values: Float32Array | Uint16Array | undefined,
    /** If the array came from the pool. */
    private loan?: Loan,
  ) {
    this.size = values?.length ?? 0;
    live++;
  }

  /** Gives back its array, and takes one that has the same numbers in the other type. */
  moveTo(values: Float32Array | Uint16Array, loan: Loan): void {
    this.loan?.giveBack();
    this.values = values;
    this.loan = loan;
  }

  dispose(): void {
    if (!this.values) return;
    this.loan?.giveBack();
    this.values = undefined;
    live--;
  }
}

/** The tensor's own memory, of either type. */
export function storageOf(tensor: Tensor): Float32Array | Uint16Array {
  if (tensor instanceof NativeTensor && tensor.values) return tensor.values;
  throw refusal(tensor instanceof NativeTensor);
}

/** The tensor's own memory. */
export function valuesOf(tensor: Tensor): Float32Array {
  const values = storageOf(tensor);
  if (values instanceof Float32Array) return values;
  throw new TypeError("expected a tensor in fp32, not one in bf16");
}

export function rowOf(source: TensorRow, width?: number): Float32Array {
  const length = checkRow(source, width);
  const values = valuesOf(source.tensor);
  return values.length === length ? values : values.subarray(source.row * length, (source.row + 1) * length);
}

export function optional(tensor: Tensor | undefined): Float32Array | undefined {
  return tensor && valuesOf(tensor);
}
