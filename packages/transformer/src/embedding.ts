import type { Tensor } from "@offramp/kernels";
import type { LayerFactory } from "./layer-factory.js";
import type { Parameter } from "./parameter.js";
import { type Part, type Pass, parametersOf } from "./pass.js";

/** A number for each row. */
export interface Tokens {
  readonly ids: Int32Array;
  readonly positions: Int32Array;
  /** For a model with that table. Default: 0. */
  readonly secondPositions?: Int32Array | undefined;
}

/** Turns tokens into the residual stream at depth 0. */
export class Embedding implements Part<Tokens> {
  /** [vocabSize, hidden] */
  readonly table: Parameter;
  readonly parameters: readonly Parameter[];
  readonly #positions: Parameter | undefined;
  readonly #secondPositions: Parameter | undefined;
  readonly #multiplier: number;

  constructor(factory: LayerFactory) {
    const { learnedPositions, maxPositions, secondPositions, multipliers } = factory.config;
    this.table = factory.vocabulary("embedding");
    this.#positions = learnedPositions ? factory.table("positions", maxPositions) : undefined;
    this.#secondPositions = secondPositions ? factory.table("secondPositions", secondPositions) : undefined;
    this.#multiplier = multipliers?.embedding ?? 1;
    this.parameters = parametersOf([this.table, this.#positions, this.#secondPositions]);
  }

  apply(pass: Pass, { ids, positions, secondPositions }: Tokens): Tensor {
    let x = pass.scale(pass.lookUp(this.table, ids), this.#multiplier);
    if (this.#positions) x = pass.lookUp(this.#positions, positions, x);
    if (this.#secondPositions) x = pass.lookUp(this.#secondPositions, secondPositions ?? ids.map(() => 0), x);
    return pass.dropout(x, "embedding");
  }
}
