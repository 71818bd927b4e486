// Which matrices get more bits than a weight type names. A further bit leaves about a quarter of a matrix's divergence,
// so it pays where a weight counts several times as much as most do. By the Fisher information of SmolLM2 at three sizes,
// those are the vocabulary, the values, and the first and last MLP.
import type { Band, WeightType } from "@offramp/kernels";
import type { Parameter } from "./parameter.js";
import type { Sublayer } from "./sublayer.js";

const WIDER: Partial<Record<WeightType, WeightType>> = { int4: "int5", int5: "int6", int6: "int8" };

/** Whether it has fewer than 8 bits. */
export const isNarrow = (type: WeightType): boolean => type in WIDER;

/** Of a matrix with a row for each token. */
export const vocabularyTypeOf = (type: WeightType): WeightType => WIDER[type] ?? type;

export interface TypedBand extends Band {
  readonly type: WeightType;
}

/** The bands of each matrix of a backbone's `sublayers`, or of a tensor rank's part of it. */
export function bandsOf(type: WeightType, sublayers: readonly Sublayer[]): Map<Parameter, readonly TypedBand[]> {
  const wider = WIDER[type] ?? type;
  const bands = new Map<Parameter, readonly TypedBand[]>();
  for (const [depth, { layers }] of sublayers.entries()) {
    const { expand, mixer, contract } = layers;
    const own = depth === sublayers.length - 1 ? wider : type;
    const rows = expand.weight.shape[0] as number;
    // Values that several heads share count for more, and are few.
    const isGrouped = mixer && mixer.heads.kvHeads < mixer.heads.heads && wider !== own;
    const values = isGrouped ? (expand.weight.rowBlocks.at(-1) as number) : 0;
    const stacked = [
      { rows: rows - values, type: own },
      { rows: values, type: wider },
    ];
    bands.set(expand.weight, stacked.slice(0, isGrouped ? 2 : 1));
    bands.set(contract.weight, [{ rows: contract.weight.shape[0] as number, type: depth === 1 ? wider : own }]);
  }
  return bands;
}
