import { checkRow, refusal, type Tensor, type TensorRow } from "../tensor.js";
import type { BufferPool } from "./buffer-pool.js";

/** A shape over an array. All the native backends of a thread take each other's. */
export class NativeTensor implements Tensor {
  /** How many are not yet disposed. */
  static live: number = 0;
  readonly dtype = "float32";
  readonly size: number;

  constructor(
    readonly shape: readonly number[],
    public values: Float32Array | undefined,
    /** Where the array goes back to, if it came from one. */
    private readonly pool?: BufferPool,
  ) {
    this.size = values?.length ?? 0;
    NativeTensor.live++;
  }

  dispose(): void {
    if (!this.values) return;
    this.pool?.release(this.values);
    this.values = undefined;
    NativeTensor.live--;
  }
}

/** The tensor's own memory. */
export function valuesOf(tensor: Tensor): Float32Array {
  if (tensor instanceof NativeTensor && tensor.values) return tensor.values;
  throw refusal(tensor instanceof NativeTensor);
}

export function rowOf(source: TensorRow, width?: number): Float32Array {
  const length = checkRow(source, width);
  return valuesOf(source.tensor).subarray(source.row * length, (source.row + 1) * length);
}

export function optional(tensor: Tensor | undefined): Float32Array | undefined {
  return tensor && valuesOf(tensor);
}
