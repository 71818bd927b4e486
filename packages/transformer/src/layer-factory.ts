import { InputError } from "@offramp/base";
import { evenSpans, type Span, type Split, wholeTile } from "@offramp/core-parallel";
import type { TransformerConfig } from "./config.js";
import {
  type LinearLayer,
  type NormLayer,
  Parameter,
  type ParameterSpec,
  type QueryKeyNormLayer,
} from "./parameter.js";

/** As in GPT-2. */
const USUAL_DEVIATION = 0.02;

/** Which part of each layer a model holds. */
export interface TensorShare {
  readonly rank: number;
  readonly size: number;
  /** An MLP is cut at multiples of this, if it is wide enough. */
  readonly granule?: number;
}

/** Each tensor rank's units, such as key and value heads. A layer's rows or columns are divided in proportion. */
export interface Division {
  readonly units: number;
  readonly spans: readonly Span[];
}

function scaled({ first, count }: Span, factor: number, offset: number = 0): Span {
  return { first: offset + first * factor, count: count * factor };
}

/** Each rank takes its units of every block. */
function tilesOfBlocks({ units, spans }: Division, rowBlocks: readonly number[], columns: number): Split["tiles"] {
  return spans.map((span) => {
    let end = 0;
    return rowBlocks.map((rows) => {
      end += rows;
      return { rows: scaled(span, rows / units, end - rows), columns: { first: 0, count: columns } };
    });
  });
}

/** Makes a model's layers, and lists their parameters in the order made. */
export class LayerFactory {
  readonly parameters: Parameter[] = [];

  constructor(
    readonly config: TransformerConfig,
    readonly share: TensorShare = { rank: 0, size: 1 },
  ) {}

  get #deviation(): number {
    return this.config.initDeviation ?? USUAL_DEVIATION;
  }

  /** As evenly as can be. `what` names the units for a refusal. */
  divide(units: number, what: string, granule: number = 1): Division {
    const { size } = this.share;
    if (units < size) {
      throw new InputError(
        `--tensor-parallel ${size} needs at least as many ${what}, but the model has ${units}. Lower it, or use --pipeline-parallel.`,
      );
    }
    return { units, spans: evenSpans(units, size, units >= size * granule ? granule : 1) };
  }

  #declare(spec: ParameterSpec, tiles?: Split["tiles"]): Parameter {
    const parameter = new Parameter(spec, tiles && tiles.length > 1 ? { tiles, rank: this.share.rank } : undefined);
    this.parameters.push(parameter);
    return parameter;
  }

  #vector(name: string, width: number, constant: number, appliedTo?: ParameterSpec["appliedTo"]): Parameter {
    return this.#declare({ name, shape: [width], role: "vector", initial: { constant }, appliedTo });
  }

  #table(name: string, entries: number, tiles?: Split["tiles"]): Parameter {
    const shape = [entries, this.config.hidden];
    return this.#declare(
      { name: `${name}.weight`, shape, role: "table", initial: { deviation: this.#deviation } },
      tiles,
    );
  }

  /** A row for each token. */
  vocabulary(name: string): Parameter {
    const { vocabSize, hidden } = this.config;
    return this.#table(name, vocabSize, tilesOfBlocks(this.divide(vocabSize, "tokens"), [vocabSize], hidden));
  }

  /** A number for each token, divided as a `vocabulary` is. */
  vocabularyBias(name: string): Parameter {
    const { vocabSize } = this.config;
    const spec = { name: `${name}.bias`, shape: [vocabSize], role: "vector", initial: { constant: 0 } } as const;
    return this.#declare(spec, tilesOfBlocks(this.divide(vocabSize, "tokens"), [vocabSize], 1));
  }

  positions(name: string, entries: number): Parameter {
    return this.#table(name, entries);
  }

  /** With a bias, and whole on every rank. Unless it is applied to `tokens`, every rank applies it to the same rows. */
  dense(name: string, outputs: number, appliedTo?: "tokens"): LinearLayer {
    const initial = { deviation: this.#deviation };
    const weight = this.#declare({
      name: `${name}.weight`,
      shape: [outputs, this.config.hidden],
      role: "matrix",
      initial,
      appliedTo,
    });
    return { weight, bias: this.#vector(`${name}.bias`, outputs, 0, appliedTo) };
  }

  norm(name: string): NormLayer {
    const { norm: kind, normEpsilon: epsilon, hidden, biases } = this.config;
    const gain = this.#vector(`${name}.weight`, hidden, 1, "tokens");
    return { kind, epsilon, gain, bias: biases.norm ? this.#vector(`${name}.bias`, hidden, 0, "tokens") : undefined };
  }

  /** For the attention sublayer `name`, if the architecture has one. */
  queryKeyNorm(name: string): QueryKeyNormLayer | undefined {
    const { queryKeyNorm, normEpsilon: epsilon, headSize } = this.config;
    if (!queryKeyNorm) return undefined;
    const query = this.#vector(`${name}.queryNorm.weight`, headSize, 1, "heads");
    return { query, key: this.#vector(`${name}.keyNorm.weight`, headSize, 1, "heads"), epsilon };
  }

  /** From the residual stream to several stacked outputs, of which each rank makes its own. */
  expansion(name: string, rowBlocks: readonly number[], biased: boolean, division: Division): LinearLayer {
    const { hidden } = this.config;
    const outputs = rowBlocks.reduce((sum, rows) => sum + rows, 0);
    const initial = { deviation: this.#deviation };
    const weight = this.#declare(
      { name: `${name}.weight`, shape: [outputs, hidden], role: "matrix", rowBlocks, initial },
      tilesOfBlocks(division, rowBlocks, hidden),
    );
    const bias = {
      name: `${name}.bias`,
      shape: [outputs],
      role: "vector",
      rowBlocks,
      initial: { constant: 0 },
    } as const;
    return { weight, bias: biased ? this.#declare(bias, tilesOfBlocks(division, rowBlocks, 1)) : undefined };
  }

  /**
   * Back into the residual stream, starting small enough that the stream's size does not grow with depth. Each rank
   * reads its own inputs, and makes one term of the sum.
   */
  contraction(name: string, inputs: number, biased: boolean, { units, spans }: Division): LinearLayer {
    const { hidden, layers } = this.config;
    const initial = { deviation: this.#deviation / Math.sqrt(2 * layers) };
    const weight = this.#declare(
      { name: `${name}.weight`, shape: [hidden, inputs], role: "matrix", initial },
      spans.map((span) => [{ ...wholeTile([hidden]), columns: scaled(span, inputs / units) }]),
    );
    return { weight, bias: biased ? this.#vector(`${name}.bias`, hidden, 0) : undefined };
  }

  /** From the residual stream to itself, and whole on every rank. A `correction` starts at zero and has a bias. */
  square(name: string, kind: "projection" | "correction"): LinearLayer {
    const { hidden } = this.config;
    const initial = { deviation: kind === "correction" ? 0 : this.#deviation };
    const weight = this.#declare({
      name: `${name}.weight`,
      shape: [hidden, hidden],
      role: "matrix",
      initial,
      appliedTo: "tokens",
    });
    return { weight, bias: kind === "correction" ? this.#vector(`${name}.bias`, hidden, 0, "tokens") : undefined };
  }
}
