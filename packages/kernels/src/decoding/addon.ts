import type { Engine } from "../native/addon.js";

type Floats = Float32Array;
type Optional = Float32Array | undefined;
type MatrixShape = [type: number, outputs: number, inputs: number, gated: boolean];
type Matrix = [...MatrixShape, words: Floats, inputScales: Optional];
type Candidates = [count: number, logits: Floats, temperature: number, floor: number];

/** The functions of native/decoding/binding.cc. native/decoding/table.h says what their arguments mean. */
export interface DecodingAddon {
  packedWords(engine: Engine, ...args: MatrixShape): number;
  packRows(engine: Engine, ...args: [...Matrix, firstRow: number, rows: number, values: Floats]): void;
  lookUp(
    engine: Engine,
    ...args: [...Matrix, rows: number, ids: Int32Array, accumulate: boolean, output: Floats]
  ): void;
  project(
    engine: Engine,
    ...args: [
      ...Matrix,
      ...[gain: Optional, normBias: Optional, centred: boolean, epsilon: number],
      ...[bias: Optional, activation: number, accumulate: boolean, rows: number, input: Floats, output: Floats],
      followingWords: number,
    ]
  ): void;
  attend(
    engine: Engine,
    ...args: [
      ...[heads: number, kvHeads: number, headSize: number, halfCache: boolean, blocks: number, cache: Floats],
      ...[queryGain: Optional, keyGain: Optional, epsilon: number, planLength: number, plan: Int32Array],
      ...[angles: Optional, qkv: Floats, output: Floats],
    ]
  ): void;
  logSumExp(engine: Engine, ...args: Candidates): number;
  draw(
    engine: Engine,
    ...args: [...Candidates, rowKey: number, columnKey: number, hasIds: boolean, ids: Int32Array | undefined]
  ): number;
}
