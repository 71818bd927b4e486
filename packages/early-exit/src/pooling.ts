/** The ways to make one vector of a text's states, under sentence-transformers' names. */
export type Pooling = "cls" | "max" | "mean" | "mean_sqrt_len_tokens" | "weightedmean" | "lasttoken";

/** Fills `target`, [hidden], from `states`, [rows, hidden], whose first row is at the position `first` of its text. */
export function pool(mode: Pooling, states: Float32Array, first: number, target: Float32Array): void {
  const hidden = target.length;
  const rows = states.length / hidden;
  if (mode === "cls" || mode === "lasttoken") {
    target.set(mode === "cls" ? states.subarray(0, hidden) : states.subarray(-hidden));
    return;
  }
  const sums = new Float64Array(hidden).fill(mode === "max" ? Number.NEGATIVE_INFINITY : 0);
  let weights = 0;
  for (let row = 0; row < rows; row++) {
    const weight = mode === "weightedmean" ? first + row + 1 : 1;
    weights += weight;
    for (let at = 0; at < hidden; at++) {
      const [sum, value] = [sums[at] as number, states[row * hidden + at] as number];
      sums[at] = mode === "max" ? Math.max(sum, value) : sum + weight * value;
    }
  }
  const divisor = mode === "max" ? 1 : mode === "mean_sqrt_len_tokens" ? Math.sqrt(weights) : weights;
  for (let at = 0; at < hidden; at++) target[at] = (sums[at] as number) / divisor;
}
