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

let counters: Promise<{ liveTensors: number }[]> | undefined;

/** Tensors alive on any backend of the package as built, for other packages' tests that check that none leak. */
export async function liveTensors() {
  counters ??= import("../dist/index.js").then(({ openBackend }) =>
    Promise.all(["native", "reference"].map((backend) => openBackend({ backend, threads: 1 }))),
  );
  return (await counters).reduce((sum, backend) => sum + backend.liveTensors, 0);
}
