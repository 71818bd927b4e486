import { type AttentionPlan, CACHE_BLOCK_TOKENS, type LayerCache, type Segment } from "../decoding.js";
import type { Heads } from "../ops.js";
import { paddedPlan, SPARE_PLACES } from "../padded-plan.js";
import type { Variable } from "../tensor.js";
import { tf } from "./library.js";
import type { PlannedAttention, Primitives } from "./primitives.js";
import { queryKeyNorm } from "./query-key-norm.js";
import { rotate } from "./rotary.js";
import { type Runner, TfjsTensor, unwrap } from "./tensor.js";

/**
 * One tensor that is written in place, in which a token's row holds its key heads and then its value heads. TensorFlow.js
 * cannot say how much memory a GPU has free, so the tensor is not reserved: it doubles when a block beyond it is used.
 */
export class GrowingCache implements LayerCache {
  #entries: Variable;
  #blocks: number = 0;
  readonly #width: number;

  constructor(
    private readonly runner: Runner,
    private readonly primitives: Primitives,
    { kvHeads, headSize }: Heads,
    private readonly mostBlocks: number,
  ) {
    this.#width = 2 * kvHeads * headSize;
    this.#entries = runner.make(() => tf.variable(this.#zeros(SPARE_PLACES), false));
  }

  #zeros(places: number): tf.Tensor {
    return tf.fill([places, this.#width], 0, "float32");
  }

  /** Its tensor and the blocks in that, once it reaches as far as `block`. The spare places follow the blocks. */
  reaching(block: number): { entries: tf.Variable; blocks: number } {
    if (block >= this.mostBlocks) throw new RangeError(`Block ${block} is outside a cache of ${this.mostBlocks}`);
    if (block >= this.#blocks) {
      const blocks = Math.min(2 ** Math.ceil(Math.log2(block + 1)), this.mostBlocks);
      const added = (blocks - this.#blocks) * CACHE_BLOCK_TOKENS;
      const grown = this.runner.run(() => tf.variable(tf.concat([unwrap(this.#entries), this.#zeros(added)]), false));
      this.#entries.dispose();
      [this.#entries, this.#blocks] = [new TfjsTensor(grown), blocks];
    }
    return { entries: unwrap(this.#entries), blocks: this.#blocks };
  }

  copy(from: number, to: number): void {
    if (!(from >= 0 && to >= 0)) throw new RangeError(`A cache has no place ${Math.min(from, to)}`);
    this.runner.run(() => {
      const { entries } = this.reaching(Math.floor(Math.max(from, to) / CACHE_BLOCK_TOKENS));
      this.primitives.writeRows(entries, tf.tensor1d([to], "int32"), tf.slice(entries, from, 1));
    });
  }

  dispose(): void {
    this.#entries.dispose();
  }
}

export function planAttention({ make }: Runner, primitives: Primitives, segments: readonly Segment[]): AttentionPlan {
  const lastBlock = segments.flatMap(({ blocks }) => blocks).reduce((last, block) => Math.max(last, block), 0);
  /** For each kind of layer. The first such layer puts its indices and masks on the device. */
  const plans: Map<string, { written: tf.Tensor; attend: PlannedAttention }> = new Map();
  const kept: tf.Tensor[] = [];
  const keep = (tensor: tf.Tensor): tf.Tensor => {
    kept.push(tensor);
    return tf.keep(tensor);
  };
  return {
    attend: (qkv, cache, { heads: layout, window, scale, queryKeyNorm: gains }, angles) =>
      make(() => {
        if (!(cache instanceof GrowingCache)) throw new TypeError("a cache of another backend was passed to an op");
        const { heads, kvHeads, headSize } = layout;
        const { entries, blocks } = cache.reaching(lastBlock);
        const kind = `${blocks} ${window} ${heads} ${kvHeads} ${headSize}`;
        let plan = plans.get(kind);
        if (!plan) {
          const padded = paddedPlan(segments, blocks, window);
          plan = { written: keep(tf.tensor1d(padded.written)), attend: primitives.planAttention(padded, layout, keep) };
          plans.set(kind, plan);
        }

        const normed = gains ? queryKeyNorm(unwrap(qkv), gains, layout) : unwrap(qkv);
        const turned = angles ? rotate(normed, unwrap(angles), layout, 1) : normed;
        const [queries, fresh] = tf.split(turned, [heads * headSize, -1], 1) as [tf.Tensor, tf.Tensor];
        primitives.writeRows(entries, plan.written, fresh);
        return plan.attend(tf.mul(queries, scale ?? 1 / Math.sqrt(headSize)), entries);
      }, qkv),
    dispose: () => tf.dispose(kept.splice(0)),
  };
}
