import { evenSpans, Mesh, type Span, type Split } from "@offramp/core-parallel";
import type { Variable } from "@offramp/kernels";
import type { OptimizerConfig } from "./config.js";

/** What an optimizer needs to know of a parameter. */
export interface Trainable {
  readonly name: string;
  /** Muon takes each `matrix`. A `vector` (a norm's gain, a bias) is never decayed. */
  readonly role: "matrix" | "table" | "vector";
  readonly shape: readonly number[];
  /** The row counts of the matrices that are stacked in this one. */
  readonly rowBlocks: readonly number[];
  /** If it is one tensor rank's part of a weight. */
  readonly split?: Split | undefined;
  /** Under ZeRO 3 the optimizer makes this, for the time of a `hold`. */
  value: Variable;
  /**
   * The optimizer makes this. Backward passes add to it, over any number of micro-batches, and a step clears it. From
   * ZeRO 2 on it exists only for the time of a `hold`.
   */
  gradient: Variable | undefined;
}

/** The parameters of a sublayer, a head or the embedding: the very list that `Optimizer.hold` is given for it. */
export type Part = readonly Trainable[];

/** Where the parameters lie. Every rank lists them all, in one order, and has values for those of its own stage. */
export interface Placement {
  readonly mesh: Mesh;
  /** Data ranks share out the optimizer's state from 1 on, the gradients from 2 on, and at 3 the weights. */
  readonly zero: number;
  /** The pipeline stages that read it, from the first. Their copies stay equal. */
  stagesOf(parameter: Trainable): readonly number[];
  /** Whether every tensor rank holds it whole, but finds only one term of its gradient. */
  isPartial(parameter: Trainable): boolean;
  /** This stage's parts, as a backward pass comes to them. It may skip any. Without them, sums start after the pass. */
  readonly backwardOrder?: readonly Part[];
}

export function onOneRank(): Placement {
  return { mesh: new Mesh(), zero: 0, stagesOf: () => [0], isPartial: () => false };
}

/** The names of the buffers, each the size of the parameter, that an optimizer keeps for it. */
export function stateNames(kind: OptimizerConfig["kind"], role: Trainable["role"]): readonly string[] {
  return usesMuon(kind, role) ? ["momentum"] : ["mean", "variance"];
}

export function usesMuon(kind: OptimizerConfig["kind"], role: Trainable["role"]): boolean {
  return kind === "muon" && role === "matrix";
}

export const sizeOf = (shape: readonly number[]): number => shape.reduce((product, length) => product * length, 1);

/** The largest first. It goes by their whole sizes, so it is the same on every tensor rank. */
export function bySize(parameters: readonly Trainable[]): Trainable[] {
  return parameters.toSorted((one, other) => sizeOf((other.split ?? other).shape) - sizeOf((one.split ?? one).shape));
}

/**
 * The rows of each parameter that each of `ranks` updates. Muon needs a matrix whole, so each of those goes to the rank
 * that has least so far, or to the first if other stages have a copy. The rest are cut evenly. So copies are shared out alike.
 */
export function shareRows(
  parameters: readonly Trainable[],
  kind: OptimizerConfig["kind"],
  ranks: number,
  isCopied: (parameter: Trainable) => boolean,
): Map<Trainable, Span[]> {
  const loads: number[] = Array(ranks).fill(0);
  return new Map(
    bySize(parameters).map((parameter) => {
      const [rows = 1] = parameter.shape;
      if (!usesMuon(kind, parameter.role)) return [parameter, evenSpans(rows, ranks)];
      const owner = isCopied(parameter) ? 0 : loads.indexOf(Math.min(...loads));
      (loads[owner] as number) += sizeOf((parameter.split ?? parameter).shape);
      return [parameter, loads.map((_, rank) => ({ first: 0, count: rank === owner ? rows : 0 }))];
    }),
  );
}
