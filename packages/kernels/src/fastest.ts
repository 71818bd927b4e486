// Chooses a precision by timing it.
import { chooseInstructionSet } from "./native/engine.js";
import type { Backend, BackendName, Precision } from "./ops.js";

const SETS_WITH_BF16: readonly string[] = ["avx512-bf16", "amx"];

/** One that is only imitated is left out, since a busy machine could make it seem faster. */
export async function precisionsToTime(backend: BackendName): Promise<Precision[]> {
  if (backend === "reference") return ["fp32"];
  if (backend === "tensorflow") return ["fp32", "bf16"];
  return SETS_WITH_BF16.includes(await chooseInstructionSet()) ? ["fp32", "bf16", "int16"] : ["fp32", "int16"];
}

/** The best time of a few mid-sized products, which is not disturbed by a slow start or a busy moment. */
function timeProduct(backend: Backend): number {
  const size = 512;
  const matrix = backend.variable([size, size]);
  backend.assign(matrix, new Float32Array(size * size).fill(0.5));
  let best = Number.POSITIVE_INFINITY;
  for (let trial = 0; trial < 5; trial++) {
    const start = performance.now();
    const product = backend.linear(matrix, { weight: { value: matrix } });
    const row = backend.sliceRows(product, 0, 1);
    backend.read(row);
    best = Math.min(best, performance.now() - start);
    product.dispose();
    row.dispose();
  }
  matrix.dispose();
  return best;
}

export function fastestOf(candidates: readonly Backend[]): Backend {
  if (candidates.length === 1) return candidates[0] as Backend;
  // In turns, so that a busy moment does not fall on one of them alone.
  const times = Array.from({ length: 3 }, () => candidates.map(timeProduct));
  const timeOf = (index: number): number => Math.min(...times.map((round) => round[index] as number));
  // A near tie goes to the earlier one, and so does not flip from run to run.
  const fastest = [...candidates.keys()].reduce((best, index) => (timeOf(index) < 0.85 * timeOf(best) ? index : best));
  return candidates[fastest] as Backend;
}
