// LoRA (Hu et al., 2021): a frozen matrix learns through the product of two thin ones beside it.
import type { Span } from "@offramp/core-parallel";
import { Parameter } from "./parameter.js";

/** Adds scale · up · down · dropout(x) to some of a matrix's outputs. */
export interface Adapter {
  readonly outputs: Span;
  /** [rank, inputs] */
  readonly down: Parameter;
  /** [outputs.count, rank] */
  readonly up: Parameter;
  readonly scale: number;
  readonly dropout: number;
}

/** Says which of a model's matrices get adapters. */
export interface Adapting extends Pick<Adapter, "scale" | "dropout"> {
  readonly rank: number;
  /** The parts of a stacked matrix, such as its queries, each have their own. They do not overlap. */
  partsOf(weight: Parameter): readonly { readonly outputs: Span; readonly down: string; readonly up: string }[];
}

/** `up` starts at zero, so the model starts as its base. `down` has the variance that PEFT gives it. */
export function adaptersOf(weight: Parameter, { rank, scale, dropout, partsOf }: Adapting): Adapter[] {
  const inputs = weight.shape[1] as number;
  const deviation = 1 / Math.sqrt(3 * inputs);
  return partsOf(weight).map(({ outputs, down, up }) => ({
    ...{ outputs, scale, dropout },
    down: new Parameter({ name: down, shape: [rank, inputs], role: "matrix", initial: { deviation } }),
    up: new Parameter({ name: up, shape: [outputs.count, rank], role: "matrix", initial: { constant: 0 } }),
  }));
}
