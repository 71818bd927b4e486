import { expect } from "vitest";
import type { Backend } from "../src/backend.js";
import type { Weight } from "../src/ops.js";
import { randomBits, randomKey, randomNormal } from "../src/random.js";
import { sizeOf, type Tensor, type Variable } from "../src/tensor.js";

export interface Filling {
  /** Of the seeded normal numbers; 1 by default. */
  deviation?: number;
  /** Applied to each of them. */
  map?: (value: number, index: number) => number;
}

export interface Result {
  shape: number[];
  values: Float32Array | Int32Array;
}

export type Outputs = Record<string, Tensor | Float32Array | Int32Array>;

/** Every backend and precision asks for the same numbers. */
const drawn = new Map<string, Float32Array>();

/** Makes a case's arguments, the same on every backend, and afterwards checks that their ownership was respected. */
export class Fixture {
  private draws = 0;
  private readonly borrowed: [Tensor, Float32Array][] = [];
  private readonly updated: Record<string, Variable> = {};

  constructor(readonly ops: Backend) {}

  numbers(shape: number[], { deviation = 1, map }: Filling = {}) {
    const name = `${this.draws++} ${sizeOf(shape)} ${deviation}`;
    if (!drawn.has(name)) drawn.set(name, randomNormal(randomKey(1, this.draws - 1), 1, sizeOf(shape), deviation));
    const values = drawn.get(name) as Float32Array;
    return map ? values.map(map) : values.slice();
  }

  ids(count: number, limit: number) {
    const key = randomKey(1, this.draws++);
    return Int32Array.from({ length: count }, (_, index) => randomBits(key, 0, index) % limit);
  }

  /** A tensor for an op to consume. */
  consumed(shape: number[], filling?: Filling) {
    return this.ops.tensor(this.numbers(shape, filling), shape);
  }

  /** A tensor that must be left as it is. */
  input(shape: number[], filling?: Filling) {
    return this.borrow(this.consumed(shape, filling));
  }

  /** Holds a tensor until the end of the case, when it must not have changed. */
  borrow<T extends Tensor>(tensor: T) {
    this.borrowed.push([tensor, this.ops.read(tensor)]);
    return tensor;
  }

  /** A variable whose final numbers are a result of the case, under `name`. */
  state(name: string, shape: number[], filling?: Filling) {
    this.updated[name] = this.variable(shape, filling);
    return this.updated[name];
  }

  /** A weight whose gradient, unless it is frozen, starts away from zero and is a result of the case. */
  weight(name: string, shape: number[], options: Filling & { frozen?: boolean } = {}): Weight {
    const value = this.borrow(this.variable(shape, options));
    return options.frozen ? { value } : { value, gradient: this.state(`${name}Gradient`, shape, { deviation: 0.1 }) };
  }

  /** Reads the outputs and the state, and disposes everything. */
  finish(outputs: Outputs) {
    const results: Record<string, Result> = {};
    for (const [name, output] of Object.entries({ ...outputs, ...this.updated })) {
      if (output instanceof Float32Array || output instanceof Int32Array) {
        results[name] = { shape: [output.length], values: output };
      } else {
        results[name] = { shape: output.shape, values: this.ops.read(output) };
        output.dispose();
      }
    }
    // Only now, so that an output which shares a borrowed tensor's memory is caught too.
    for (const [tensor, before] of this.borrowed) {
      const changedAt = this.ops.read(tensor).findIndex((value, index) => !Object.is(value, before[index]));
      expect(changedAt, `first change in a borrowed [${tensor.shape}]`).toBe(-1);
      tensor.dispose();
    }
    return results;
  }

  private variable(shape: number[], filling?: Filling) {
    const variable = this.ops.variable(shape);
    this.ops.assign(variable, this.numbers(shape, filling));
    return variable;
  }
}

/** The largest difference, as a share of the largest expected magnitude. NaN if only one side holds a NaN. */
export function relativeError(actual: ArrayLike<number>, expected: ArrayLike<number>) {
  expect(actual.length).toBe(expected.length);
  let difference = 0;
  let magnitude = 0;
  for (let index = 0; index < expected.length; index++) {
    if (Number.isNaN(expected[index]) && Number.isNaN(actual[index])) continue;
    difference = Math.max(difference, Math.abs(actual[index] - expected[index]));
    magnitude = Math.max(magnitude, Math.abs(expected[index]));
  }
  return difference === 0 ? 0 : difference / magnitude;
}
