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
    public values: Float32Array | undefined,
    /** If the array came from the pool. */
    private readonly loan?: Loan,
  ) {
    this.size = values?.length ?? 0;
    live++;
  }

  dispose(): void {
    if (!this.values) return;
    this.loan?.giveBack();
    this.values = undefined;
    live--;
  }
}

/** The tensor's own memory. */
export function valuesOf(tensor: Tensor): Float32Array {
  if (tensor instanceof NativeTensor && tensor.values) return tensor.values;
  throw refusal(tensor instanceof NativeTensor);
}

export function rowOf(source: TensorRow, width?: number): Float32Array {
  const length = checkRow(source, width);
  const values = valuesOf(source.tensor);
  return values.length === length ? values : values.subarray(source.row * length, (source.row + 1) * length);
}

export function optional(tensor: Tensor | undefined): Float32Array | undefined {
  return tensor && valuesOf(tensor);
}
