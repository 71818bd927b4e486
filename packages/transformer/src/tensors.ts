import type { Dropout, Tensor } from "@offramp/kernels";

/** For a dropout op that only scales rows. */
export const KEEP_ALL: Dropout = { rate: 0, key: [0, 0], firstRow: 0 };

export function disposeAll(tensors: readonly Pick<Tensor, "dispose">[]): void {
  for (const tensor of tensors) tensor.dispose();
}

/** `use(tensor)`, after which the tensor is disposed. */
export function consume<Owned extends Pick<Tensor, "dispose">, Result>(
  tensor: Owned,
  use: (tensor: Owned) => Result,
): Result {
  try {
    return use(tensor);
  } finally {
    tensor.dispose();
  }
}
