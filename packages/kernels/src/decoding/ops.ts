import type { Activation, BackendName, Heads, RandomKey } from "../ops.js";

/** In the order of WeightType in native/decoding/table.h. */
export const WEIGHT_TYPES = ["fp32", "bf16", "int8", "int4"] as const;
export type WeightType = (typeof WEIGHT_TYPES)[number];

/** A KV cache is handed out in blocks of this many positions. */
export const CACHE_BLOCK_TOKENS: number = 32;

export interface MatrixSpec {
  readonly outputs: number;
  readonly inputs: number;
  readonly type: WeightType;
  /** The first half of the outputs are gates: the result is activation(first half) * second half. */
  readonly gated?: boolean | undefined;
  /**
   * [inputs], all positive. With integer weights, inputs are multiplied by these and the matrix's columns divided
   * before either is rounded, which evens out inputs that are known to be large.
   */
  readonly inputScales?: Float32Array | undefined;
}

/** What is done around a product: output = activation(norm(input) · matrixᵀ + bias). */
export interface Fusion {
  readonly norm?:
    | {
        readonly kind: "layer" | "rms";
        readonly epsilon: number;
        readonly gain: Float32Array;
        readonly bias?: Float32Array | undefined;
      }
    | undefined;
  readonly bias?: Float32Array | undefined;
  readonly activation?: Activation["kind"] | undefined;
  /** Adds to the output, as a residual does. */
  readonly accumulate?: boolean | undefined;
}

export interface PackedMatrix {
  /** The memory that it takes, all of which a product reads. */
  readonly bytes: number;
  /** Rounds and stores whole rows. Each row is set once, before the matrix is used. */
  setRows(firstRow: number, values: Float32Array): void;
  /** Writes rows `ids` to `output`, or adds them to it. */
  lookUp(ids: Int32Array, output: Float32Array, accumulate?: boolean): void;
  /** `input` is [rows, inputs], and does not overlap `output`. */
  project(input: Float32Array, output: Float32Array, fusion: Fusion): void;
}

/** Rows of one sequence that take consecutive slots of its cache. */
export interface Segment {
  readonly rows: number;
  /** The slot of the first. The cache holds all earlier ones. */
  readonly start: number;
  /**
   * Each row's position. Default: its slot. A row sees the slots below its position and then itself, so one with a lower
   * position is an alternative to the token in that slot, and gets the very result that it would have got there.
   * A segment may start with rows that all have the position of the last of them. They see each other.
   */
  readonly positions?: readonly number[] | undefined;
  /** The cache block of each CACHE_BLOCK_TOKENS slots, at least as far as the last row's. */
  readonly blocks: readonly number[];
}

export interface CachedAttention {
  readonly heads: Heads;
  /** The gains of an RMS norm on each query and key head, [headSize]. */
  readonly queryKeyNorm?:
    | { readonly query: Float32Array; readonly key: Float32Array; readonly epsilon: number }
    | undefined;
}

/**
 * Causal attention for packed rows, which it overwrites. It first adds their keys and values to `cache`, an array from
 * `allocate` with room for whole blocks of `cacheBlockFloats`.
 */
export type Attend = (layer: CachedAttention, cache: Float32Array, qkv: Float32Array, output: Float32Array) => void;

/** Passes over one row of logits. Both leave out the tokens whose logits are below `floor`; some token must reach it. */
export interface SamplingOps {
  /** ln Σ exp(logit / temperature) */
  logSumExp(logits: Float32Array, temperature: number, floor: number): number;
  /**
   * The place of the largest logit + temperature * Gumbel noise, which is a draw from the softmax. The noise is
   * -ln(-ln `randomUniform(key, position, id)`), where an id is the place unless `ids` gives one for each logit. At
   * temperature 0 it is the first of the largest logits.
   */
  draw(
    logits: Float32Array,
    temperature: number,
    floor: number,
    key: RandomKey,
    position: number,
    ids?: Int32Array,
  ): number;
}

/**
 * The ops that generation is written against. Activations are arrays on the host, with a row for each token, and a
 * row's result never depends on the other rows in a call.
 */
export interface DecodingOps extends SamplingOps {
  readonly name: BackendName;
  /** What really runs the ops, such as "CPU (avx2, 8 threads)". */
  readonly device: string;
  readonly weightType: WeightType;
  /** A zeroed array, aligned as the kernels like it. Parts that are never written take no memory. */
  allocate(length: number): Float32Array;
  matrix(spec: MatrixSpec): PackedMatrix;
  /** The length of one block of one layer's cache. */
  cacheBlockFloats(heads: Heads): number;
  /** Copies one token's keys and values. Each place is a block's number times CACHE_BLOCK_TOKENS, plus a slot in it. */
  copyCached(heads: Heads, cache: Float32Array, from: number, to: number): void;
  /** For all the layers of a pass over these segments, end to end. `angles` is [rows, headSize], as for `rotary`. */
  attention(segments: readonly Segment[], angles: Float32Array | undefined): Attend;
  /** Frees what the garbage collector would not. */
  dispose(): void;
}
