// A library chooses its order of summation by the shapes. So that a row's result does not depend on the other rows,
// every product and norm here has the same number of rows, and attention takes one row at a time.
import { InputError } from "@offramp/base";
import type { BackendName } from "../backend.js";
import {
  CACHE_BLOCK_TOKENS,
  type CachedAttention,
  type DecodingOps,
  type LayerCache,
  type MatrixSpec,
  type PackedMatrix,
  type Segment,
  type WeightType,
} from "../decoding.js";
import { matrixShape, type Variable } from "../tensor.js";
import { activation } from "./activation.js";
import { tf } from "./library.js";
import { linear } from "./linear.js";
import { norm } from "./norm.js";
import { embedding, type Primitives, roundToBf16 } from "./primitives.js";
import { queryKeyNorm } from "./query-key-norm.js";
import { rotate } from "./rotary.js";
import { type Runner, TfjsTensor, unwrap } from "./tensor.js";

const WEIGHT_TYPES: readonly WeightType[] = ["fp32", "bf16"];

/** Joins the results of `compute` on `tileRows` rows at a time. The last tile is filled up with zeros. */
function inTiles({ tileRows }: Primitives, input: tf.Tensor, compute: (tile: tf.Tensor) => tf.Tensor): tf.Tensor {
  const [rows, width] = matrixShape(input);
  if (tileRows === undefined || rows === tileRows) return compute(input);
  const tiles = Math.ceil(rows / tileRows);
  const padded = tf.concat([input, tf.zeros([tiles * tileRows - rows, width])]);
  const results = Array.from({ length: tiles }, (_, tile) =>
    tf.tidy(() => compute(tf.slice(padded, tile * tileRows, tileRows))),
  );
  return tf.slice(tf.concat(results), 0, rows);
}

function packedMatrix({ run, make }: Runner, primitives: Primitives, spec: MatrixSpec): PackedMatrix {
  const { outputs, inputs, type, gated = false } = spec;
  const weight = { value: make(() => tf.variable(tf.fill([outputs, inputs], 0, "float32"), false)) };
  let staged: Float32Array | undefined;
  let missing = outputs * inputs;
  return {
    bytes: outputs * inputs * Float32Array.BYTES_PER_ELEMENT,
    setRows: (firstRow, values) => {
      staged ??= new Float32Array(outputs * inputs);
      staged.set(values, firstRow * inputs);
      missing -= values.length;
      if (missing > 0) return;
      const whole = type === "bf16" ? roundToBf16(staged) : staged;
      run(() => unwrap(weight.value).assign(tf.tensor(whole, [outputs, inputs])));
      staged = undefined;
    },
    lookUp: (ids) => make(() => embedding(weight, ids)),
    project: (input, { norm: layer, bias, activation: kind, residual }) =>
      make(() => {
        const output = inTiles(primitives, unwrap(input), (tile) => {
          const product = linear(primitives, layer ? norm(tile, layer) : tile, { weight, bias });
          return kind ? activation(product, { kind, gated }) : product;
        });
        return residual ? tf.add(output, unwrap(residual)) : output;
      }),
    dispose: () => weight.value.dispose(),
  };
}

/** A tensor for each block that has been used, in which a token's row holds its key heads and then its value heads. */
class BlockCache implements LayerCache {
  readonly #blocks: Map<number, Variable> = new Map();

  constructor(
    private readonly runner: Runner,
    private readonly primitives: Primitives,
    private readonly count: number,
    private readonly width: number,
  ) {}

  #block(number: number = -1): tf.Variable {
    if (number < 0 || number >= this.count) throw new RangeError(`Block ${number} is outside a cache of ${this.count}`);
    const block =
      this.#blocks.get(number) ??
      new TfjsTensor(tf.variable(tf.fill([CACHE_BLOCK_TOKENS, this.width], 0, "float32"), false));
    this.#blocks.set(number, block);
    return unwrap(block);
  }

  /** Stores a segment's keys and values, and gives its sequence's from the block `firstBlock` on. */
  extend({ rows, start, blocks }: Segment, entries: tf.Tensor, firstBlock: number): tf.Tensor {
    const end = start + rows;
    const seen: tf.Tensor[] = [];
    const firstWritten = Math.floor(start / CACHE_BLOCK_TOKENS);
    for (let index = Math.min(firstBlock, firstWritten); index * CACHE_BLOCK_TOKENS < end; index++) {
      if (index < firstBlock && blocks[index] === -1) continue;
      const block = this.#block(blocks[index]);
      const from = Math.max(start, index * CACHE_BLOCK_TOKENS);
      const count = Math.min(end, (index + 1) * CACHE_BLOCK_TOKENS) - from;
      if (count > 0)
        this.primitives.writeRows(block, from % CACHE_BLOCK_TOKENS, tf.slice(entries, from - start, count));
      if (index >= firstBlock) seen.push(block);
    }
    return tf.concat(seen);
  }

  copy(from: number, to: number): void {
    const blockOf = (place: number): tf.Variable => this.#block(Math.floor(place / CACHE_BLOCK_TOKENS));
    this.runner.run(() =>
      this.primitives.writeRows(
        blockOf(to),
        to % CACHE_BLOCK_TOKENS,
        tf.slice(blockOf(from), from % CACHE_BLOCK_TOKENS, 1),
      ),
    );
  }

  dispose(): void {
    for (const block of this.#blocks.values()) block.dispose();
    this.#blocks.clear();
  }
}

/** Each row's output, by key head, for one segment's packed rows, whose queries and keys are normed and rotated. */
function attendSegment(segment: Segment, qkv: tf.Tensor, cache: BlockCache, layer: CachedAttention): tf.Tensor[] {
  const { rows, start, positions = Array.from({ length: rows }, (_, row) => start + row) } = segment;
  const { heads, kvHeads, headSize } = layer.heads;
  const [queries, entries] = tf.split(qkv, [heads * headSize, 2 * kvHeads * headSize], 1) as [tf.Tensor, tf.Tensor];
  const windowStart = (position: number): number => Math.max(0, position + 1 - (layer.window ?? Infinity));
  const firstBlock = Math.floor(windowStart(positions.reduce((a, b) => Math.min(a, b))) / CACHE_BLOCK_TOKENS);
  const history = cache.extend(segment, entries, firstBlock);
  // [2 * kvHeads, slots, headSize]. The query heads that share a key head are the rows of one product.
  const byHead = tf.transpose(tf.reshape(history, [-1, 2 * kvHeads, headSize]), [1, 0, 2]);
  const scaled = tf.reshape(tf.mul(queries, layer.scale ?? 1 / Math.sqrt(headSize)), [rows * kvHeads, -1, headSize]);
  // Not `slice`, which in JavaScript works out the coordinates of every number.
  const slots = (first: number, end: number): tf.Tensor =>
    tf.split(byHead, [first - firstBlock * CACHE_BLOCK_TOKENS, end - first, -1], 1)[1] as tf.Tensor;
  return positions.map((position, row) =>
    tf.tidy(() => {
      // A row that looks ahead ends on the key and value at its position, and any other on its own.
      const [first, own] = [windowStart(position), start + row];
      const seen =
        own <= position ? slots(first, position + 1) : tf.concat([slots(first, position), slots(own, own + 1)], 1);
      const [keys, values] = tf.split(seen, 2) as [tf.Tensor, tf.Tensor];
      return tf.matMul(tf.softmax(tf.matMul(tf.slice(scaled, row * kvHeads, kvHeads), keys, false, true)), values);
    }),
  );
}

/** `primitives` are those of fp32. */
export function composeDecoding(
  name: BackendName,
  runner: Runner,
  primitives: Primitives,
): Omit<DecodingOps, "logits"> {
  return {
    weightTypes: WEIGHT_TYPES,
    exactRows: true,
    matrix: (spec) => {
      if (WEIGHT_TYPES.includes(spec.type)) return packedMatrix(runner, primitives, spec);
      throw new InputError(
        `${spec.type} weights need the native backend. With ${name}, use \`weightType\` fp32 or bf16.`,
      );
    },
    cacheBlockBytes: ({ kvHeads, headSize }) =>
      CACHE_BLOCK_TOKENS * 2 * kvHeads * headSize * Float32Array.BYTES_PER_ELEMENT,
    cache: ({ kvHeads, headSize }, blocks) => new BlockCache(runner, primitives, blocks, 2 * kvHeads * headSize),
    planAttention: (segments) => ({
      dispose: () => {},
      attend: (qkv, cache, layer, angles) =>
        runner.make(() => {
          if (!(cache instanceof BlockCache)) throw new TypeError("a cache of another backend was passed to an op");
          const { heads, queryKeyNorm: gains } = layer;
          const normed = gains
            ? inTiles(primitives, unwrap(qkv), (tile) => queryKeyNorm(tile, gains, heads))
            : unwrap(qkv);
          const turned = angles ? rotate(normed, unwrap(angles), heads, 1) : normed;
          const parts = tf.split(
            turned,
            segments.map(({ rows }) => rows),
          );
          const outputs = segments.flatMap((segment, at) =>
            attendSegment(segment, parts[at] as tf.Tensor, cache, layer),
          );
          return tf.reshape(tf.concat(outputs), [outputs.length, -1]);
        }, qkv),
    }),
  };
}
