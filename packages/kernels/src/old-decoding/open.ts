// Decoding on arrays of the host, over the ops on tensors, for the callers that have not moved to those.

import type { Backend, BackendName } from "../backend.js";
import type { LayerCache, MatrixSpec, Segment, WeightType } from "../decoding.js";
import { type BackendOptions, backendOptions, openBackend } from "../open.js";
import type { Activation, Heads, Norm, RandomKey, Weight } from "../ops.js";
import type { Tensor } from "../tensor.js";

export interface DecodingOptions extends Omit<BackendOptions, "precision"> {
  /** What weights are rounded to as they load. Default: `int8` on the native backend, and `fp32` on the others. */
  readonly weightType?: WeightType | undefined;
}

export interface OldFusion {
  readonly norm?:
    | (Pick<Norm, "kind" | "epsilon"> & { gain: Float32Array; bias?: Float32Array | undefined })
    | undefined;
  readonly bias?: Float32Array | undefined;
  readonly activation?: Activation["kind"] | undefined;
  readonly accumulate?: boolean | undefined;
}

export interface OldPackedMatrix {
  readonly bytes: number;
  setRows(firstRow: number, values: Float32Array): void;
  lookUp(ids: Int32Array, output: Float32Array, accumulate?: boolean): void;
  project(input: Float32Array, output: Float32Array, fusion: OldFusion): void;
}

export interface OldCachedAttention {
  readonly heads: Heads;
  readonly queryKeyNorm?: { query: Float32Array; key: Float32Array; epsilon: number } | undefined;
}

export type OldAttend = (
  layer: OldCachedAttention,
  cache: Float32Array,
  qkv: Float32Array,
  output: Float32Array,
) => void;

export interface SamplingOps {
  logSumExp(logits: Float32Array, temperature: number, floor: number): number;
  draw(
    logits: Float32Array,
    temperature: number,
    floor: number,
    key: RandomKey,
    position: number,
    ids?: Int32Array,
  ): number;
}

export interface OldDecodingOps extends SamplingOps {
  readonly name: BackendName;
  readonly device: string;
  readonly weightType: WeightType;
  allocate(length: number): Float32Array;
  matrix(spec: MatrixSpec): OldPackedMatrix;
  cacheBlockFloats(heads: Heads): number;
  copyCached(heads: Heads, cache: Float32Array, from: number, to: number): void;
  attention(segments: readonly Segment[], angles: Float32Array | undefined): OldAttend;
  dispose(): void;
}

export async function openDecoding(options: DecodingOptions = {}): Promise<OldDecodingOps> {
  const ops: Backend = await openBackend({ ...backendOptions.pick(options), precision: "fp32" });
  const { weightType = ops.weightTypes[0] as WeightType } = options;
  // A type that the backend cannot store is refused at once.
  if (!ops.weightTypes.includes(weightType)) ops.matrix({ outputs: 1, inputs: 1, type: weightType });
  const half = weightType !== "fp32";
  const held: { dispose(): void }[] = [];
  const cacheBlockFloats = (heads: Heads): number => ops.cacheBlockBytes(heads, half) / Float32Array.BYTES_PER_ELEMENT;
  // An array only stands for its cache.
  const caches = new WeakMap<Float32Array, LayerCache>();
  const cacheOf = (array: Float32Array, heads: Heads): LayerCache => {
    if (!caches.has(array)) {
      caches.set(array, ops.cache(heads, array.length / cacheBlockFloats(heads), half));
      if (ops.name !== "native") held.push(caches.get(array) as LayerCache);
    }
    return caches.get(array) as LayerCache;
  };
  const made: Tensor[] = [];
  const upload = (values: Float32Array, width: number = values.length): Tensor =>
    made[made.push(ops.tensor(values, [values.length / width, width])) - 1] as Tensor;
  const vector = (values: Float32Array): Weight => ({
    value: made[made.push(ops.tensor(values, [values.length])) - 1] as Tensor,
  });
  const finish = <Result>(result: Result): Result => {
    for (const tensor of made.splice(0)) tensor.dispose();
    return result;
  };
  const download = (result: Tensor, output: Float32Array): void => {
    made.push(result);
    finish(output.set(ops.view(result)));
  };
  return {
    name: ops.name,
    device: ops.device,
    weightType,
    allocate: (length) => new Float32Array(length),
    matrix: (spec) => {
      const matrix = ops.matrix(spec);
      held.push(matrix);
      const width = spec.gated ? spec.outputs / 2 : spec.outputs;
      return {
        bytes: matrix.bytes,
        setRows: (firstRow, values) => matrix.setRows(firstRow, values),
        lookUp: (ids, output, accumulate) =>
          download(accumulate ? ops.add(matrix.lookUp(ids), upload(output, spec.inputs)) : matrix.lookUp(ids), output),
        project: (input, output, { norm, bias, activation, accumulate }) => {
          const fusion = {
            norm: norm && { ...norm, gain: vector(norm.gain), bias: norm.bias && vector(norm.bias) },
            bias: bias && vector(bias),
            activation,
            residual: accumulate ? upload(output, width) : undefined,
          };
          download(matrix.project(upload(input, spec.inputs), fusion), output);
        },
      };
    },
    cacheBlockFloats,
    copyCached: (heads, cache, from, to) => cacheOf(cache, heads).copy(from, to),
    attention: (segments, angles) => {
      const attend = ops.planAttention(segments);
      return ({ heads, queryKeyNorm: norm }, cache, qkv, output) => {
        const layer = { heads, queryKeyNorm: norm && { ...norm, query: vector(norm.query), key: vector(norm.key) } };
        const packed = upload(qkv, (heads.heads + 2 * heads.kvHeads) * heads.headSize);
        download(attend(packed, cacheOf(cache, heads), layer, angles && upload(angles, heads.headSize)), output);
      };
    },
    logSumExp: (logits, ...args) => finish(ops.logits({ tensor: upload(logits), row: 0 }).logSumExp(...args)),
    draw: (logits, ...args) => finish(ops.logits({ tensor: upload(logits), row: 0 }).draw(...args)),
    dispose: () => {
      for (const each of held.splice(0)) each.dispose();
    },
  };
}
