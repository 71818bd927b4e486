import { isInputError } from "@offramp/base";
import {
  type AttentionPlan,
  CACHE_BLOCK_TOKENS,
  type CachedAttention,
  type LayerCache,
  type Segment,
} from "../decoding.js";
import type { Heads } from "../ops.js";
import { type PaddedBatch, type PaddedPlan, paddedPlan, SPARE_PLACES } from "../padded-plan.js";
import { matrixShape } from "../tensor.js";
import { type Handle, type ScalarType, TYPES } from "./addon.js";
import { additiveMask } from "./attention.js";
import { type Device, Memo, type TorchTensor } from "./device.js";
import { queryKeyNorm } from "./norm.js";
import { rotate } from "./rotary.js";

/** One tensor that never moves, in which a token's row holds its key heads and then its value heads. */
export class TorchCache implements LayerCache {
  readonly entries: TorchTensor;

  constructor(
    private readonly device: Device,
    { kvHeads, headSize }: Heads,
    readonly blocks: number,
    type: ScalarType,
  ) {
    const { aten } = device;
    const places = blocks * CACHE_BLOCK_TOKENS;
    try {
      this.entries = device.make(() => {
        const entries = aten.empty([places + SPARE_PLACES, 2 * kvHeads * headSize], type);
        aten.zero_(aten.narrow(entries, 0, places, SPARE_PLACES));
        return entries;
      });
    } catch (cause) {
      throw isInputError(cause) ? new RangeError(cause.message, { cause }) : cause;
    }
  }

  copy(from: number, to: number): void {
    copyInCaches(this.device, [this], Int32Array.of(from), Int32Array.of(to));
  }

  dispose(): void {
    this.entries.dispose();
  }
}

function own(cache: LayerCache): TorchCache {
  if (cache instanceof TorchCache) return cache;
  throw new TypeError("a cache of another backend was passed to an op");
}

/** Two calls for each cache, however many tokens move. */
export function copyInCaches(device: Device, caches: readonly LayerCache[], from: Int32Array, to: Int32Array): void {
  const { aten } = device;
  const places = CACHE_BLOCK_TOKENS * Math.min(...caches.map((cache) => own(cache).blocks));
  const stray = [...from, ...to].find((place) => place < 0 || place >= places);
  if (stray !== undefined) throw new RangeError(`Place ${stray} is outside a cache of ${places}`);
  device.run(() => {
    const [sources, targets] = [device.indices(from), device.indices(to)];
    for (const cache of caches) {
      const entries = device.stored(own(cache).entries);
      aten.putRows_(entries, [targets], aten.indexSelect(entries, 0, sources));
    }
  });
}

/** Gathers each batch's keys and values from the cache, and makes one call of fused attention for it. */
export class TorchAttentionPlan implements AttentionPlan {
  readonly #plans: Map<string, PaddedPlan> = new Map();
  /** Indices and masks, which the first layer to need them puts on the device. */
  readonly #memo: Memo;

  constructor(
    private readonly device: Device,
    private readonly segments: readonly Segment[],
  ) {
    this.#memo = new Memo(device.session);
  }

  #indices(values: Int32Array): Handle {
    return this.#memo.get(values, () => [this.device.indices(values)])[0];
  }

  /** [segments, 1, rows * group, keys] */
  #mask({ segments, rows, keys, sight }: PaddedBatch, group: number, type: ScalarType): Handle {
    const { device } = this;
    const { aten } = device;
    return this.#memo.get(sight, () => {
      const bounds = aten.split(device.indices(sight, [segments, rows, 1, 3]), [1, 1, 1], 3);
      const [first, end, own] = bounds as [Handle, Handle, Handle];
      const places = aten.arange(keys, TYPES.int64);
      const hidden = aten.and_(
        aten.or_(aten.less(places, first), aten.atLeast(places, end)),
        aten.differs(places, own),
      );
      const repeated = aten.reshape(aten.expand(hidden, [-1, -1, group, -1]), [segments, 1, rows * group, keys]);
      return [additiveMask(device, repeated, type)];
    })[0];
  }

  /** [segments * rows, heads * headSize] */
  #attendBatch(batch: PaddedBatch, allQueries: Handle, entries: TorchTensor, layer: CachedAttention): Handle {
    const { aten } = this.device;
    const { segments, rows, keys } = batch;
    const { heads, kvHeads, headSize } = layer.heads;
    const group = heads / kvHeads;
    // The query heads that share a key head count as further rows of it, which every fused kernel takes.
    const chosen = batch.queries ? aten.indexSelect(allQueries, 0, this.#indices(batch.queries)) : allQueries;
    // With one row for each segment, heads and rows need not change places, which saves calls in the usual pass.
    const byHead =
      rows === 1 ? chosen : aten.transpose(aten.view(chosen, [segments, rows, kvHeads, group * headSize]), 1, 2);
    const queries = aten.reshape(byHead, [segments, kvHeads, rows * group, headSize]);
    const gathered = aten.indexSelect(this.device.stored(entries), 0, this.#indices(batch.places));
    const history = aten.transpose(aten.view(gathered, [segments, keys, 2 * kvHeads, headSize]), 1, 2);
    const [seenKeys, seenValues] = aten.split(history, [kvHeads, kvHeads], 1) as [Handle, Handle];
    const mask = this.#mask(batch, group, entries.stored);
    // Almost every prompt and size of batch is a new shape.
    this.device.session.allowCudnnAttention(false);
    const attended = aten.attention(queries, seenKeys, seenValues, mask, 0, false, layer.scale);
    const byRow =
      rows === 1 ? attended : aten.transpose(aten.view(attended, [segments, kvHeads, rows, group, headSize]), 1, 2);
    return aten.reshape(byRow, [segments * rows, heads * headSize]);
  }

  readonly attend: AttentionPlan["attend"] = (qkv, cache, layer, angles) =>
    this.device.make(() => {
      const { device } = this;
      const { aten } = device;
      const { entries, blocks } = own(cache);
      const { heads, kvHeads, headSize } = layer.heads;
      const key = `${blocks} ${layer.window} ${heads / kvHeads} ${entries.stored}`;
      const plan = this.#plans.get(key) ?? paddedPlan(this.segments, blocks, layer.window);
      this.#plans.set(key, plan);

      const packed = layer.queryKeyNorm
        ? queryKeyNorm(device, qkv, layer.queryKeyNorm, layer.heads)
        : device.writable(qkv);
      if (angles) rotate(device, packed, matrixShape(qkv)[0], angles, layer.heads, 1);
      const widths = [heads * headSize, 2 * kvHeads * headSize];
      const isRounded = !layer.queryKeyNorm && device.own(qkv).stored === entries.stored;
      const [queries, fresh] = aten.split(isRounded ? packed : aten.to(packed, entries.stored), widths, 1) as [
        Handle,
        Handle,
      ];
      aten.putRows_(device.stored(entries), [this.#indices(plan.written)], fresh);
      const outputs = plan.batches.map((batch) => this.#attendBatch(batch, queries, entries, layer));
      const joined = outputs.length === 1 ? (outputs[0] as Handle) : aten.cat(outputs, 0);
      return plan.order ? aten.indexSelect(joined, 0, this.#indices(plan.order)) : joined;
    }, qkv);

  dispose(): void {
    this.#memo.clear();
  }
}
