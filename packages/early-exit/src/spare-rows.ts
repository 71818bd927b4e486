import type { Backend, MatrixSpec, PackedMatrix, Tensor } from "@offramp/kernels";
import { consume, Parameter } from "@offramp/transformer";
import type { Head } from "./head.js";

/** Room for copies of some rows of a head's output matrix. The garbage collector frees it. */
export interface SpareRows {
  /** Copies those of `ids`, to the places from `first` on. */
  set(first: number, ids: Int32Array): void;
  /** [rows, places]. Places that have never been set get zeros. */
  logits(features: Tensor): Tensor;
}

/** Undefined if the backend's matrices cannot be changed. `logitsOver` runs the head's ending with a matrix. */
export function openSpareRows(
  ops: Backend,
  { layers: { output } }: Head,
  spec: MatrixSpec,
  logitsOver: (features: Tensor, matrix: Parameter) => Tensor,
): SpareRows | undefined {
  const packed = ops.changeableMatrix?.(spec);
  if (!packed) return undefined;
  const shape = [spec.outputs, spec.inputs];
  const matrix = new Parameter({ name: output.name, shape, role: "table", initial: { constant: 0 } });
  matrix.packed = packed;
  return {
    set: (first, ids) =>
      consume((output.packed as PackedMatrix).lookUp(ids), (rows) => packed.setRows(first, ops.view(rows))),
    logits: (features) => logitsOver(features, matrix),
  };
}
