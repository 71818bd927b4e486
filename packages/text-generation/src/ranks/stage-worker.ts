import type { Mesh } from "@offramp/core-parallel";
import type { PackedHead, PackedStage, Stage } from "@offramp/early-exit";
import type { OldDecodingOps as DecodingOps } from "@offramp/kernels";
import { KvCache, Scratch } from "@offramp/transformer";
import type { Dispatch, Order } from "./orders.js";

const NOTHING: Float32Array = new Float32Array(0);

/** Carries out orders on one rank's part of one stage. */
export class StageWorker {
  readonly #scratch: Record<"state" | "previous" | "logits", Scratch>;
  #cache: KvCache | undefined;

  constructor(
    private readonly ops: DecodingOps,
    private readonly mesh: Mesh,
    private readonly stage: Stage,
    readonly packed: PackedStage,
  ) {
    this.#scratch = { state: new Scratch(ops), previous: new Scratch(ops), logits: new Scratch(ops) };
  }

  /** For the first rank of a stage: does its share with the others, and passes the order on. The result is good until the next call. */
  lead(dispatch: Dispatch): Float32Array {
    const { tensor, pipeline } = this.mesh;
    const { order, firstStage, lastStage } = dispatch;
    const takesPart = pipeline.rank >= firstStage;
    const result = takesPart ? this.#perform(tensor.broadcastValue(dispatch)) : NOTHING;
    if (pipeline.rank === lastStage) return order.kind === "run" && order.filling ? NOTHING : result;
    const onward = takesPart && order.kind === "run" ? { ...order, state: result } : order;
    pipeline.sendValue({ ...dispatch, order: onward }, pipeline.rank + 1);
    return NOTHING;
  }

  /** For every rank but 0. */
  serve(): never {
    const { tensor, pipeline } = this.mesh;
    while (tensor.rank > 0) this.#perform(tensor.broadcastValue<Dispatch>(undefined));
    for (;;) {
      const dispatch = pipeline.receiveValue<Dispatch>(pipeline.rank - 1);
      const result = this.lead(dispatch);
      // A byte stands for an empty answer, since a message of none is never sent.
      if (pipeline.rank === dispatch.lastStage && dispatch.order.kind !== "copy")
        pipeline.send(result.length > 0 ? result : new Uint8Array(1), 0);
    }
  }

  #headAt(layer: number): PackedHead {
    return this.packed.heads.find((head) => head.layer === layer) as PackedHead;
  }

  #copy(values: Float32Array, into: "state" | "previous"): Float32Array {
    const copy = this.#scratch[into].take(values.length);
    copy.set(values);
    return copy;
  }

  #perform({ order, cacheBlocks }: Dispatch): Float32Array {
    const { backbone } = this.packed;
    if (this.#cache?.blocks !== cacheBlocks) this.#cache = new KvCache(this.ops, cacheBlocks);
    switch (order.kind) {
      case "embed":
        return backbone.embed(order, order.ids);
      case "run":
        return this.#run(order, this.#cache);
      case "features": {
        const [state, previous] = [
          this.#copy(order.state, "state"),
          order.previous && this.#copy(order.previous, "previous"),
        ];
        return this.#headAt(order.head).features(backbone.passOver(this.#cache, order.segments), state, previous);
      }
      case "copy":
        backbone.copyCached(this.#cache, order.blocks, order.from, order.to);
        return NOTHING;
      default:
        return this.#logits(order);
    }
  }

  #run({ segments, state: given, from, to, filling }: Order & { kind: "run" }, cache: KvCache): Float32Array {
    const { backbone, heads } = this.packed;
    const [pass, state] = [backbone.passOver(cache, segments), this.#copy(given, "state")];
    let reached = Math.max(from, this.stage.from);
    for (const head of heads.filter(({ layer }) => filling?.includes(layer))) {
      backbone.run(pass, state, reached, head.depth);
      head.features(pass, state);
      reached = head.depth;
    }
    backbone.run(pass, state, reached, Math.min(to, this.stage.to));
    return state;
  }

  #logits({ kind, head, features }: Order & { kind: "logits" | "reducedLogits" }): Float32Array {
    const rows = features.length / this.packed.backbone.config.hidden;
    let all = NOTHING;
    this.#headAt(head)[kind === "logits" ? "forLogits" : "forReducedLogits"](
      this.#copy(features, "state"),
      (logits, row) => {
        all = this.#scratch.logits.take(rows * logits.length);
        all.set(logits, row * logits.length);
      },
    );
    return all;
  }
}
