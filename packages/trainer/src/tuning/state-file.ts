import { closeSync, fstatSync, fsyncSync, openSync, readSync, truncateSync, writeFileSync } from "node:fs";
import { fileError } from "@offramp/base";
import { narrowToBf16, widenBf16 } from "@offramp/checkpoint";
import type { Example } from "./frozen-backbone.js";
import type { Piece } from "./pieces.js";

/** Part of the file's name. Raise it when the layout or the content changes, and older files are made again. */
export const STATES_VERSION = 1;

export interface StateShape {
  readonly sequenceLength: number;
  readonly hidden: number;
  readonly depths: readonly number[];
}

export function exampleBytes({ sequenceLength, hidden, depths }: StateShape): number {
  return 4 * (sequenceLength + 2) + 2 * depths.length * sequenceLength * hidden;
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
    access: "append" | "read" = "append",
  ) {
    try {
      this.#file = openSync(path, access === "read" ? "r" : "a+");
    } catch (error) {
      throw fileError("open", path, error);
    }
    this.#exampleBytes = exampleBytes(shape);
    this.#words = new Uint16Array(shape.sequenceLength * shape.hidden);
    this.length = Math.floor(fstatSync(this.#file).size / this.#exampleBytes);
    // By its path, because Windows will not shorten a file through a handle that appends.
    if (access === "append") truncateSync(path, this.length * this.#exampleBytes);
  }

  append(examples: readonly Example[]): void {
    try {
      for (const { promptLength = 0, tokens, states } of examples) {
        writeFileSync(this.#file, Int32Array.from([promptLength, ...tokens]));
        for (const state of states) {
          narrowToBf16(state, this.#words);
          writeFileSync(this.#file, this.#words);
        }
        this.length++;
      }
      fsyncSync(this.#file);
    } catch (error) {
      throw fileError("write", this.path, error);
    }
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

  /** Of those pieces of examples, end to end: [rows, hidden]. A piece may start at -1, whose state is zeros. */
  states(pieces: readonly Piece[], depth: number): Float32Array {
    const { sequenceLength, hidden, depths } = this.shape;
    const offset = 4 * (sequenceLength + 2) + depths.indexOf(depth) * this.#words.byteLength;
    const states = new Float32Array(pieces.reduce((sum, { length }) => sum + length * hidden, 0));
    let end = 0;
    for (const { sequence, start, length } of pieces) {
      const first = Math.max(0, start);
      const words = this.#words.subarray(0, (start + length - first) * hidden);
      end += length * hidden;
      widenBf16(this.#read(words, sequence, offset + 2 * first * hidden), states.subarray(end - words.length, end));
    }
    return states;
  }

  close(): void {
    closeSync(this.#file);
  }
}
