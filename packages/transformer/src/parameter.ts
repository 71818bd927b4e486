import { type Ops, type QueryKeyNorm, randomKey, randomNormal, type Variable, type Weight } from "@offramp/kernels";
import type { TransformerConfig } from "./config.js";

/** The deviation of initial matrices and tables, as in GPT-2. */
const INITIAL_DEVIATION = 0.02;

export interface ParameterSpec {
  readonly name: string;
  readonly shape: readonly number[];
  /** A `matrix` maps features to features, a `table` has a row for each token or position. Optimizers go by this. */
  readonly role: "matrix" | "table" | "vector";
  /** The row counts of the matrices, or the lengths of the biases, that are stacked in this one. */
  readonly rowBlocks?: readonly number[];
  readonly initial: { readonly deviation: number } | { readonly constant: number };
}

/** A named weight. It takes no memory until it is allocated, so a model can be measured before it is built. */
export class Parameter implements Weight {
  readonly name: string;
  readonly shape: readonly number[];
  readonly role: ParameterSpec["role"];
  readonly rowBlocks: readonly number[];
  readonly size: number;
  gradient: Variable | undefined;
  readonly #initial: ParameterSpec["initial"];
  #value: Variable | undefined;

  constructor({ name, shape, role, rowBlocks, initial }: ParameterSpec) {
    this.name = name;
    this.shape = shape;
    this.role = role;
    this.rowBlocks = rowBlocks ?? shape.slice(0, 1);
    this.size = shape.reduce((product, length) => product * length, 1);
    this.#initial = initial;
  }

  get value(): Variable {
    if (!this.#value) throw new Error(`${this.name} has no values yet: load or initialise the model first`);
    return this.#value;
  }

  /** Allocates the weight, if need be, and fills it. */
  set(ops: Ops, values: Float32Array): void {
    this.#value ??= ops.variable(this.shape);
    ops.assign(this.#value, values);
  }

  /** Sets the values that training starts from. They depend on the seed and the name alone. */
  initialise(ops: Ops, seed: number): void {
    const columns = this.shape.at(-1) as number;
    const values =
      "constant" in this.#initial
        ? new Float32Array(this.size).fill(this.#initial.constant)
        : randomNormal(randomKey(seed, this.name), this.size / columns, columns, this.#initial.deviation);
    this.set(ops, values);
  }

  dispose(): void {
    this.#value?.dispose();
    this.gradient?.dispose();
    this.#value = undefined;
    this.gradient = undefined;
  }
}

export interface NormLayer {
  readonly kind: TransformerConfig["norm"];
  readonly epsilon: number;
  readonly gain: Parameter;
  readonly bias?: Parameter;
}

export interface QueryKeyNormLayer extends QueryKeyNorm {
  readonly query: Parameter;
  readonly key: Parameter;
}

export interface LinearLayer {
  readonly weight: Parameter;
  readonly bias?: Parameter;
}

/** Makes a model's layers, and lists their parameters in the order made. */
export class LayerFactory {
  readonly parameters: Parameter[] = [];

  constructor(readonly config: TransformerConfig) {}

  #declare(spec: ParameterSpec): Parameter {
    const parameter = new Parameter(spec);
    this.parameters.push(parameter);
    return parameter;
  }

  #vector(name: string, width: number, constant: number): Parameter {
    return this.#declare({ name, shape: [width], role: "vector", initial: { constant } });
  }

  table(name: string, entries: number): Parameter {
    const shape = [entries, this.config.hidden];
    return this.#declare({ name: `${name}.weight`, shape, role: "table", initial: { deviation: INITIAL_DEVIATION } });
  }

  norm(name: string): NormLayer {
    const { norm: kind, normEpsilon: epsilon, hidden, biases } = this.config;
    const gain = this.#vector(`${name}.weight`, hidden, 1);
    return { kind, epsilon, gain, bias: biases.norm ? this.#vector(`${name}.bias`, hidden, 0) : undefined };
  }

  /** For the attention sublayer `name`, if the architecture has one. */
  queryKeyNorm(name: string): QueryKeyNormLayer | undefined {
    const { queryKeyNorm, normEpsilon: epsilon, headSize } = this.config;
    if (!queryKeyNorm) return undefined;
    const query = this.#vector(`${name}.queryNorm.weight`, headSize, 1);
    return { query, key: this.#vector(`${name}.keyNorm.weight`, headSize, 1), epsilon };
  }

  /** From the residual stream to several stacked outputs. */
  expansion(name: string, rowBlocks: readonly number[], biased: boolean): LinearLayer {
    return this.#linear(name, rowBlocks, this.config.hidden, INITIAL_DEVIATION, biased);
  }

  /** Back into the residual stream, starting small enough that the stream's size does not grow with depth. */
  contraction(name: string, inputs: number, biased: boolean): LinearLayer {
    const { hidden, layers } = this.config;
    return this.#linear(name, [hidden], inputs, INITIAL_DEVIATION / Math.sqrt(2 * layers), biased);
  }

  /** From the residual stream to itself, starting at zero. */
  correction(name: string): LinearLayer {
    return this.#linear(name, [this.config.hidden], this.config.hidden, 0, true);
  }

  #linear(name: string, rowBlocks: readonly number[], inputs: number, deviation: number, biased: boolean): LinearLayer {
    const outputs = rowBlocks.reduce((sum, rows) => sum + rows, 0);
    const shape = [outputs, inputs];
    const weight = this.#declare({ name: `${name}.weight`, shape, role: "matrix", rowBlocks, initial: { deviation } });
    if (!biased) return { weight };
    const initial = { constant: 0 };
    return {
      weight,
      bias: this.#declare({ name: `${name}.bias`, shape: [outputs], role: "vector", rowBlocks, initial }),
    };
  }
}
