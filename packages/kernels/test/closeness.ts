/** The largest difference, over the largest expected magnitude. NaN if either holds one. */
export function relativeError(actual: ArrayLike<number>, expected: ArrayLike<number>) {
  if (actual.length !== expected.length) throw new Error(`got ${actual.length} numbers, not ${expected.length}`);
  let [difference, size] = [0, Number.MIN_VALUE];
  for (let index = 0; index < expected.length; index++) {
    difference = Math.max(difference, Math.abs(actual[index] - expected[index]));
    size = Math.max(size, Math.abs(expected[index]));
  }
  return difference / size;
}

/** Tensors alive in the process, for tests that check that none leak. */
export async function liveTensors() {
  return (await import("@tensorflow/tfjs-core")).engine().state.numTensors;
}
