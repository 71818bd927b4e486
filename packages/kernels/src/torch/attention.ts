// ATen's one entry picks each device's own fused kernel, and autograd knows which backward kernel goes with it.
import type { Attention, Dropout, Ops } from "../ops.js";
import { matrixShape, type Tensor } from "../tensor.js";
import { visibleKeys } from "../visible-keys.js";
import { type Handle, type ScalarType, TYPES } from "./addon.js";
import { SCORES_PER_CHUNK } from "./chunks.js";
import { type Device, Memo } from "./device.js";
import { droppedMask } from "./random.js";

/** The output is [rows, heads * headSize], and the rest [sequences, length, their heads, headSize]. */
type Graph = readonly [output: Handle, queries: Handle, keys: Handle, values: Handle];

/** The least fp16. ATen gives cuDNN this for a hidden score too, since -∞ can give NaN there. */
const HIDDEN = -65504;

/** Only lengths that are multiples of this go to cuDNN, so batches that are as long as their texts build few of its plans. */
const CUDNN_LENGTH_STEP = 256;

/** To add to scores: enough to leave no weight where `hidden`, and otherwise 0. Each row must see some key. */
export function additiveMask(device: Device, hidden: Handle, type: ScalarType): Handle {
  return device.aten.maskedFill_(device.aten.zeros(device.session.shapeOf(hidden), type), hidden, HIDDEN);
}

/** The latest mask for each window. All the layers of a micro-batch share them, where each would otherwise keep its own. */
class Masks {
  readonly #latest: Map<number | undefined, { ranges: Buffer; length: number; memo: Memo }> = new Map();

  constructor(
    private readonly device: Device,
    private readonly type: ScalarType,
  ) {}

  /** [sequences, 1, length, length], or undefined where attention is plainly causal. */
  of(settings: Attention, rows: number): Handle | undefined {
    const { device } = this;
    const { aten } = device;
    const { window, sequenceLength: length } = settings;
    const visible = visibleKeys(settings, rows);
    if (!visible) return undefined;
    const ranges = Buffer.from(visible.slice().buffer);
    const known = this.#latest.get(window);
    const memo = known?.memo ?? new Memo(device.session);
    if (!known?.ranges.equals(ranges) || known.length !== length) memo.clear();
    // A pass is synchronous, so it is over by then.
    if (!known) queueMicrotask(() => this.#latest.delete(window) && memo.clear());
    this.#latest.set(window, { ranges, length, memo });
    return memo.get("mask", () => {
      const bounds = aten.split(device.indices(visible, [rows / length, 1, length, 4]), [1, 1, 1, 1], 3);
      const keys = aten.arange(length, TYPES.int64);
      const outside = (range: number): Handle => {
        const [first, end] = bounds.slice(2 * range) as [Handle, Handle];
        return aten.or_(aten.less(keys, first), aten.atLeast(keys, end));
      };
      const hidden = settings.prefixes ? aten.and_(outside(0), outside(1)) : outside(1);
      return [additiveMask(device, hidden, this.type)];
    })[0];
  }
}

/** `fusesGroups` says whether the device's fused causal kernel for `type` reads key heads that several query heads share. */
export function attentionOps(
  device: Device,
  type: ScalarType,
  fusesGroups: boolean,
): Pick<Ops, "attention" | "attentionBackward"> {
  const { aten, session } = device;
  const masks = new Masks(device, type);

  /** ATen's own dropout has other random numbers than ours, so this is spelt out. Its arguments are [sequences, heads, length, headSize]. */
  function withDropout(parts: Handle[], mask: Handle | undefined, settings: Attention, dropout: Dropout): Handle {
    const { scale = 1 / Math.sqrt(settings.headSize), sequenceLength: length } = settings;
    const [queries, keys, values] = parts.map((part) => aten.to(part, TYPES.fp32)) as [Handle, Handle, Handle];
    const scores = aten.matmul(aten.mulNumber(queries, scale), aten.transpose(keys, 2, 3));
    const places = aten.arange(length, TYPES.int64);
    const hiding = mask ?? additiveMask(device, aten.less(aten.view(places, [length, 1]), places), TYPES.fp32);
    const probabilities = aten.softmax(aten.add_(scores, hiding), 3, TYPES.fp32);
    const shape = session.shapeOf(scores);
    const dropped = aten.view(
      droppedMask(device, dropout, (shape[0] as number) * settings.heads * length, length),
      shape,
    );
    const kept = aten.maskedFill_(aten.mulNumber(probabilities, 1 / (1 - dropout.rate)), dropped, 0);
    return aten.to(aten.matmul(kept, values), type);
  }

  function record(qkv: Handle, mask: Handle | undefined, settings: Attention, dropout?: Dropout): Graph {
    const { heads, kvHeads, headSize, sequenceLength: length, scale } = settings;
    const packed = aten.view(qkv, [-1, length, heads + 2 * kvHeads, headSize]);
    const inputs = aten
      .split(packed, [heads, kvHeads, kvHeads], 2)
      .map((part) => aten.requiresGrad_(aten.detach(part)));
    // Only flash attention reads shared key heads, and it takes no mask. Without it, ATen would hold all the scores.
    const shares = heads > kvHeads && fusesGroups && mask === undefined && !dropout;
    const repeat = (part: Handle): Handle => {
      const copies = aten.expand(aten.view(part, [-1, length, kvHeads, 1, headSize]), [
        -1,
        -1,
        -1,
        heads / kvHeads,
        -1,
      ]);
      return aten.reshape(copies, [-1, length, heads, headSize]);
    };
    const parts = inputs.map((part, at) =>
      aten.transpose(at === 0 || shares || heads === kvHeads ? part : repeat(part), 1, 2),
    );
    session.allowCudnnAttention(length % CUDNN_LENGTH_STEP === 0);
    const byHead = dropout
      ? withDropout(parts, mask, settings, dropout)
      : aten.attention(...(parts as [Handle, Handle, Handle]), mask, 0, mask === undefined, scale, shares);
    return [aten.reshape(aten.transpose(byHead, 1, 2), [-1, heads * headSize]), ...inputs] as unknown as Graph;
  }

  function gradientOf([output, ...inputs]: Graph, outputGradient: Handle): Handle {
    const rows = session.shapeOf(output)[0] as number;
    return aten.reshape(aten.cat(session.gradients(output, inputs, outputGradient), 2), [rows, -1]);
  }

  /** Joins `use` of the graph of a few sequences at a time, none of which is kept. */
  function inChunks(
    qkv: Tensor,
    settings: Attention,
    width: number,
    use: (graph: Graph, rowsOf: (matrix: Handle) => Handle) => Handle,
  ): Handle {
    const { heads, otherHeads = 0, sequenceLength: length } = settings;
    const dropout = settings.dropout as Dropout;
    const [rows] = matrixShape(qkv);
    const [input, mask, result] = [device.as(qkv, type), masks.of(settings, rows), aten.empty([rows, width], type)];
    // A chunk's rows of the dropout mask must be consecutive.
    const step = length * (otherHeads > 0 ? 1 : Math.max(1, Math.floor(SCORES_PER_CHUNK / (heads * length ** 2))));
    for (let first = 0; first < rows; first += step) {
      device.run(() => {
        const count = Math.min(step, rows - first);
        const rowsOf = (matrix: Handle): Handle => aten.narrow(matrix, 0, first, count);
        const ownMask = mask === undefined ? undefined : aten.narrow(mask, 0, first / length, count / length);
        const own = { ...dropout, firstRow: dropout.firstRow + first * (heads + otherHeads) };
        aten.copy_(rowsOf(result), aten.detach(use(record(rowsOf(input), ownMask, settings, own), rowsOf)));
      });
    }
    return result;
  }

  const fused = (qkv: Tensor, settings: Attention): Graph =>
    record(device.as(qkv, type), masks.of(settings, matrixShape(qkv)[0]), settings);

  return {
    attention: (qkv, settings) =>
      device.run(() => {
        if (settings.dropout?.rate) {
          const width = settings.heads * settings.headSize;
          return { output: device.make(() => inChunks(qkv, settings, width, ([output]) => output)), saved: [] };
        }
        const graph = fused(qkv, settings);
        const output = device.make(() => aten.detach(graph[0]));
        output.memo.get("graph", () => graph);
        return { output, saved: [] };
      }),
    attentionBackward: (outputGradient, qkv, { output }, settings) =>
      device.make(() => {
        const gradient = device.as(outputGradient, type);
        if (settings.dropout?.rate)
          return inChunks(qkv, settings, matrixShape(qkv)[1], (graph, rowsOf) => gradientOf(graph, rowsOf(gradient)));
        return gradientOf(
          device.own(output).memo.get("graph", () => fused(qkv, settings)),
          gradient,
        );
      }),
  };
}
