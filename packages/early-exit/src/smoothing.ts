import { type Parameter, relative, type WeightSource } from "@offramp/transformer";

function addSquares(sums: Float64Array, rows: Float32Array): void {
  for (let first = 0; first < rows.length; first += sums.length)
    for (let at = 0; at < sums.length; at++) (sums[at] as number) += (rows[first + at] as number) ** 2;
}

/**
 * A few features of BERT's states are tens of times the rest, and so is the rounding error of every product that reads them.
 * These are SmoothQuant's `inputScales` for a matrix, which make each column as large in the weights as in `inputs`, [rows, columns].
 */
export async function smoothingScales(
  inputs: Float32Array,
  source: WeightSource,
  matrix: Parameter,
): Promise<Float32Array> {
  const columns = matrix.shape[1] as number;
  const [ofInputs, ofWeights] = [new Float64Array(columns), new Float64Array(columns)];
  addSquares(ofInputs, inputs);
  for await (const { values } of source.rows(matrix)) addSquares(ofWeights, values);
  const inputSquares = relative(ofInputs);
  return Float32Array.from(relative(ofWeights), (square, at) => (square / (inputSquares[at] as number)) ** 0.25);
}
