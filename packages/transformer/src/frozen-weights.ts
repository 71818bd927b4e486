import type { Backend, PackedMatrix } from "@offramp/kernels";
import type { Hold } from "./context.js";
import type { Parameter } from "./parameter.js";
import type { FloatSource } from "./stored-rows.js";

/** Weights that training reads and never changes. Matrices are kept in bf16, and have an fp32 value only while they are held. */
export class FrozenWeights {
  /** How many holds each of those is in. */
  readonly #holds: Map<Parameter, number> = new Map();

  constructor(private readonly ops: Backend) {}

  /** A run in fp32 keeps every bit of them, and TensorFlow.js has no narrower type. */
  static bytesForAWeight({ name, precision }: Pick<Backend, "name" | "precision">): number {
    return precision !== "fp32" && (name === "native" || name === "torch") ? 2 : 4;
  }

  /** For a whole parameter, which frees the values when it is disposed. */
  async load(
    parameter: Parameter,
    source: FloatSource & { read(parameter: Parameter): Promise<Float32Array> },
  ): Promise<void> {
    const { ops } = this;
    if (parameter.role === "vector" || FrozenWeights.bytesForAWeight(ops) === 4)
      return parameter.set(ops, await source.read(parameter));
    const [outputs, inputs] = parameter.shape as [number, number];
    parameter.packed = ops.matrix({ outputs, inputs, type: "bf16" });
    for await (const { firstRow, values } of source.rows(parameter)) parameter.packed.setRows(firstRow, values);
    this.#holds.set(parameter, 0);
  }

  /** Passes over parameters that it has not loaded. */
  hold: Hold = (parameters) => {
    const own = parameters.filter((parameter) => this.#holds.has(parameter));
    for (const parameter of own) {
      if (this.#count(parameter, 1) > 1) continue;
      const rows = new Int32Array(parameter.shape[0] as number).map((_, row) => row);
      parameter.value = (parameter.packed as PackedMatrix).lookUp(rows);
    }
    return () => {
      for (const parameter of own) if (this.#count(parameter, -1) === 0) parameter.value.dispose();
    };
  };

  #count(parameter: Parameter, change: number): number {
    const holds = (this.#holds.get(parameter) as number) + change;
    this.#holds.set(parameter, holds);
    return holds;
  }
}
