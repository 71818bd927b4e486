import { closeSync, fstatSync, fsyncSync, ftruncateSync, openSync, readSync, writeFileSync } from "node:fs";
import { narrowToBf16, widenBf16 } from "@offramp/checkpoint";
import type { TokenBatch } from "@offramp/early-exit";
import type { Example } from "./frozen-backbone.js";

export interface StateShape {
  readonly sequenceLength: number;
  readonly hidden: number;
  readonly depths: readonly number[];
}

export function exampleBytes({ sequenceLength, hidden, depths }: StateShape): number {
  return 4 * (sequenceLength + 2) + 2 * depths.length * sequenceLength * hidden;
}

/** `sequences` each end in one token more than the batch's sequences have. */
export function batchOf(sequences: readonly Int32Array[]): TokenBatch {
  return {
    inputs: Int32Array.from(sequences.flatMap((tokens) => [...tokens.subarray(0, -1)])),
    targets: Int32Array.from(sequences.flatMap((tokens) => [...tokens.subarray(1)])),
    sequenceLength: (sequences[0] as Int32Array).length - 1,
  };
}

/**
 * Examples on disk, end to end: each one's prompt length or 0, its tokens, and its states in bf16, because some models'
 * overflow fp16. The file only grows, so whatever a crash leaves of it is good up to the last whole example.
 */
export class StateFile {
  length: number;
  readonly #file: number;
  readonly #exampleBytes: number;
  /** One example's states at one depth. */
  readonly #words: Uint16Array;

  constructor(
    readonly path: string,
    readonly shape: StateShape,
  ) {
    this.#file = openSync(path, "a+");
    this.#exampleBytes = exampleBytes(shape);
    this.#words = new Uint16Array(shape.sequenceLength * shape.hidden);
    this.length = Math.floor(fstatSync(this.#file).size / this.#exampleBytes);
    ftruncateSync(this.#file, this.length * this.#exampleBytes);
  }

  append(examples: readonly Example[]): void {
    for (const { promptLength = 0, tokens, states } of examples) {
      writeFileSync(this.#file, Int32Array.from([promptLength, ...tokens]));
      for (const state of states) {
        narrowToBf16(state, this.#words);
        writeFileSync(this.#file, this.#words);
      }
      this.length++;
    }
    fsyncSync(this.#file);
  }

  #read<Values extends Int32Array | Uint16Array>(values: Values, index: number, offset: number): Values {
    if (readSync(this.#file, values, 0, values.byteLength, index * this.#exampleBytes + offset) < values.byteLength) {
      throw new Error(`${this.path} was cut short while in use`);
    }
    return values;
  }

  tokens(index: number): Int32Array {
    return this.#read(new Int32Array(this.shape.sequenceLength + 1), index, 4);
  }

  promptLength(index: number): number | undefined {
    return this.#read(new Int32Array(1), index, 0)[0] || undefined;
  }

  /** Of those examples, end to end: [indices.length * sequenceLength, hidden]. */
  states(indices: readonly number[], depth: number): Float32Array {
    const words = this.#words;
    const offset = 4 * (this.shape.sequenceLength + 2) + this.shape.depths.indexOf(depth) * words.byteLength;
    const states = new Float32Array(indices.length * words.length);
    for (const [at, index] of indices.entries()) {
      widenBf16(this.#read(words, index, offset), states.subarray(at * words.length, (at + 1) * words.length));
    }
    return states;
  }

  close(): void {
    closeSync(this.#file);
  }
}
