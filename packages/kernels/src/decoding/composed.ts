import type { Tensor, Variable } from "@tensorflow/tfjs-core";
import type { Backend, BackendName, Heads, Weight } from "../ops.js";
import { hostSampling } from "./host-sampling.js";
import {
  type Attend,
  CACHE_BLOCK_TOKENS,
  type CachedAttention,
  type DecodingOps,
  type Fusion,
  type MatrixSpec,
  type PackedMatrix,
  type Segment,
} from "./ops.js";

/** A GPU multiplies this many rows as quickly as one. */
const GPU_TILE_ROWS = 16;

function roundToBf16(values: Float32Array): void {
  const words = new Uint32Array(values.buffer, values.byteOffset, values.length);
  for (let at = 0; at < words.length; at++) {
    const bits = words[at] as number;
    if (!Number.isNaN(values[at])) words[at] = (bits + 0x7fff + ((bits >>> 16) & 1)) & 0xffff0000;
  }
}

/** Passes a tensor through steps that each borrow theirs, and reads the result. */
function runSteps(
  ops: Backend,
  input: Tensor,
  steps: readonly (((tensor: Tensor) => Tensor) | undefined)[],
): Float32Array {
  let current = input;
  for (const step of steps) {
    const next = step ? step(current) : current;
    if (next !== current) current.dispose();
    current = next;
  }
  const values = ops.read(current);
  current.dispose();
  return values;
}

function put(values: Float32Array, output: Float32Array, accumulate: boolean | undefined): void {
  for (let at = 0; at < output.length; at++)
    output[at] = (values[at] as number) + (accumulate ? (output[at] as number) : 0);
}

/**
 * Decoding on any backend's tensors. A library chooses its order of summation by the shapes, so every product here has
 * the same number of rows, and attention takes one row at a time.
 */
export class ComposedDecoding implements DecodingOps {
  readonly name: BackendName;
  readonly device: string;
  readonly #ops: Backend;
  readonly #tileRows: number;
  readonly #variables: Map<object, Variable> = new Map();

  constructor(
    ops: Backend,
    readonly weightType: "fp32" | "bf16",
    tileRows: number = ops.onHost ? 1 : GPU_TILE_ROWS,
  ) {
    this.name = ops.name;
    this.device = ops.device;
    this.#ops = ops;
    this.#tileRows = tileRows;
  }

  #upload(values: Float32Array, shape: readonly number[]): Variable {
    const variable = this.#ops.variable(shape);
    this.#ops.assign(variable, values);
    return variable;
  }

  #vector(values: Float32Array): Weight {
    const value = this.#variables.get(values) ?? this.#upload(values, [values.length]);
    this.#variables.set(values, value);
    return { value };
  }

  allocate(length: number): Float32Array {
    return new Float32Array(length);
  }

  matrix(spec: MatrixSpec): PackedMatrix {
    const { outputs, inputs, type } = spec;
    const ops = this.#ops;
    const weight = { value: ops.variable([outputs, inputs]) };
    this.#variables.set(weight, weight.value);
    let staged: Float32Array | undefined;
    let missing = outputs * inputs;
    return {
      bytes: outputs * inputs * Float32Array.BYTES_PER_ELEMENT,
      setRows: (firstRow, values) => {
        staged ??= new Float32Array(outputs * inputs);
        staged.set(values, firstRow * inputs);
        missing -= values.length;
        if (missing > 0) return;
        if (type === "bf16") roundToBf16(staged);
        ops.assign(weight.value, staged);
        staged = undefined;
      },
      lookUp: (ids, output, accumulate) => put(runSteps(ops, ops.embedding(weight, ids), []), output, accumulate),
      project: (input, output, fusion) => this.#project(spec, weight, input, output, fusion),
    };
  }

  #project(spec: MatrixSpec, weight: Weight, input: Float32Array, output: Float32Array, fusion: Fusion): void {
    const { outputs, inputs, gated = false } = spec;
    const { norm, bias, activation: kind } = fusion;
    const [ops, rows, width] = [this.#ops, this.#tileRows, gated ? outputs / 2 : outputs];
    const normLayer = norm && { ...norm, gain: this.#vector(norm.gain), bias: norm.bias && this.#vector(norm.bias) };
    const linear = { weight, bias: bias && this.#vector(bias) };
    for (let row = 0; row * inputs < input.length; row += rows) {
      const tile = new Float32Array(rows * inputs);
      tile.set(input.subarray(row * inputs, (row + rows) * inputs));
      const result = runSteps(ops, ops.tensor(tile, [rows, inputs]), [
        normLayer && ((tensor) => ops.norm(tensor, normLayer)),
        (tensor) => ops.linear(tensor, linear),
        kind && ((tensor) => ops.activation(tensor, { kind, gated })),
      ]);
      put(result, output.subarray(row * width, (row + rows) * width), fusion.accumulate);
    }
  }

  cacheBlockFloats({ kvHeads, headSize }: Heads): number {
    return CACHE_BLOCK_TOKENS * 2 * kvHeads * headSize;
  }

  /** One packed row, with its queries and keys normed and rotated. */
  #position({ heads, queryKeyNorm: norm }: CachedAttention, row: Float32Array, angles?: Float32Array): Float32Array {
    const ops = this.#ops;
    const layer = norm && { ...norm, query: this.#vector(norm.query), key: this.#vector(norm.key) };
    const turns = angles && ops.tensor(angles, [1, angles.length]);
    const result = runSteps(ops, ops.tensor(row, [1, row.length]), [
      layer && ((tensor) => ops.queryKeyNorm(tensor, layer, heads)),
      turns && ((tensor) => ops.rotary(tensor, turns, heads)),
    ]);
    turns?.dispose();
    return result;
  }

  attention(segments: readonly Segment[], angles: Float32Array | undefined): Attend {
    const ops = this.#ops;
    return (layer, cache, qkv, output) => {
      const { heads, kvHeads, headSize } = layer.heads;
      const [queries, width, blockFloats] = [
        heads * headSize,
        2 * kvHeads * headSize,
        this.cacheBlockFloats(layer.heads),
      ];
      let row = 0;
      for (const { rows, start, positions, blocks } of segments) {
        const used = blocks.slice(0, Math.ceil((start + rows) / CACHE_BLOCK_TOKENS));
        const gather = (): Variable => {
          const gathered = new Float32Array(used.length * blockFloats);
          for (const [index, block] of used.entries()) {
            gathered.set(cache.subarray(block * blockFloats, (block + 1) * blockFloats), index * blockFloats);
          }
          return this.#upload(gathered, [used.length * CACHE_BLOCK_TOKENS, width]);
        };
        const packedRows = Array.from({ length: rows }, (_, at) => {
          const packed = this.#position(
            layer,
            qkv.subarray((row + at) * (queries + width), (row + at + 1) * (queries + width)),
            angles?.subarray((row + at) * headSize, (row + at + 1) * headSize),
          );
          const block = used[Math.floor((start + at) / CACHE_BLOCK_TOKENS)] as number;
          cache.set(packed.subarray(queries), block * blockFloats + ((start + at) % CACHE_BLOCK_TOKENS) * width);
          return packed;
        });
        let history: Variable | undefined;
        for (let slot = start; slot < start + rows; slot++, row++) {
          const position = positions?.[slot - start] ?? slot;
          const packed = (packedRows[slot - start] as Float32Array).slice();
          // A row that looks ahead ends on the key and value at its position.
          if (position > slot) packed.set((packedRows[position - start] as Float32Array).subarray(queries), queries);
          const seen: Variable = history ?? gather();
          const attend = (tensor: Tensor): Tensor => ops.cachedAttention(tensor, seen, position, layer.heads);
          output.set(runSteps(ops, ops.tensor(packed, [1, packed.length]), [attend]), row * queries);
          // The row has written itself at its position, where later rows may need another.
          history = position >= slot ? seen : void seen.dispose();
        }
        history?.dispose();
      }
    };
  }

  copyCached({ kvHeads, headSize }: Heads, cache: Float32Array, from: number, to: number): void {
    const width = 2 * kvHeads * headSize;
    cache.copyWithin(to * width, from * width, (from + 1) * width);
  }

  readonly logSumExp: DecodingOps["logSumExp"] = hostSampling.logSumExp;
  readonly draw: DecodingOps["draw"] = hostSampling.draw;

  dispose(): void {
    for (const variable of this.#variables.values()) variable.dispose();
    this.#variables.clear();
  }
}
