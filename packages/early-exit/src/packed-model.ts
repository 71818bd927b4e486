import { CACHE_BLOCK_TOKENS, type OldDecodingOps as DecodingOps } from "@offramp/kernels";
import {
  KvCache,
  type PackedTransformer,
  Packer,
  type TransformerConfig,
  type WeightSource,
} from "@offramp/transformer";
import type { ExitLayout } from "./config.js";
import { confidenceOf, promiseOf, topToken } from "./exit-rule.js";
import { previousRows } from "./head.js";
import type { EarlyExitModel, HeadScores, TokenBatch } from "./model.js";
import type { PackedHead } from "./packed-head.js";
import { packStage } from "./packed-stage.js";

export interface PackedScores extends HeadScores {
  /** Each row's highest threshold at which the head would emit. Zeros for a drafter, which never does. */
  readonly confidences: Float32Array;
}

/** A model with its weights rounded and packed for decoding. */
export class PackedModel {
  #scoringCache: KvCache | undefined;

  private constructor(
    readonly ops: DecodingOps,
    readonly layout: ExitLayout,
    readonly backbone: PackedTransformer,
    /** From shallow to deep, so any drafter is first. */
    readonly exits: readonly PackedHead[],
    /** The full model's. */
    readonly head: PackedHead,
  ) {}

  /** Reads the model's values from `source`, a chunk at a time, with all its exits or those at `exitLayers`. */
  static async pack(
    ops: DecodingOps,
    model: EarlyExitModel,
    source: WeightSource,
    exitLayers?: readonly number[],
  ): Promise<PackedModel> {
    const wanted = model.headsAt(exitLayers);
    const stage = { embeds: true, from: 0, to: 2 * model.config.layers, heads: wanted };
    const { backbone, heads } = await packStage(new Packer(ops, source), model, wanted, stage);
    return new PackedModel(ops, model.layout, backbone, heads.slice(0, -1), heads.at(-1) as PackedHead);
  }

  get config(): TransformerConfig {
    return this.backbone.config;
  }

  /** As `EarlyExitModel.score`, through the kernels that generation uses. */
  score({ inputs, targets, sequenceLength: rows }: TokenBatch): PackedScores[] {
    const { ops, backbone } = this;
    const blocks = Array.from({ length: Math.ceil(rows / CACHE_BLOCK_TOKENS) }, (_, block) => block);
    if (!this.#scoringCache || this.#scoringCache.blocks < blocks.length)
      this.#scoringCache = new KvCache(ops, blocks.length);
    const scored = [...this.exits, this.head].map((head) => ({
      head,
      losses: new Float32Array(inputs.length),
      topTokens: new Int32Array(inputs.length),
      confidences: new Float32Array(inputs.length),
    }));
    for (let first = 0; first < inputs.length; first += rows) {
      const pass = backbone.passOver(this.#scoringCache, [{ rows, start: 0, blocks }]);
      const state = backbone.embed(pass, inputs.subarray(first, first + rows));
      const states = scored.map(({ head }, index) => {
        backbone.run(pass, state, scored[index - 1]?.head.depth ?? 0, head.depth);
        return state.slice();
      });
      const previous = previousRows(state, this.config.hidden, rows);
      for (const [index, { head, losses, topTokens, confidences }] of scored.entries()) {
        const features = head.features(pass, states[index] as Float32Array, previous);
        head.forLogits(features, (logits, row) => {
          const logit = logits[targets[first + row] as number];
          losses[first + row] = logit === undefined ? 0 : ops.logSumExp(logits, 1, -Infinity) - logit;
          topTokens[first + row] = topToken(ops, logits);
          if (!head.isDrafter) confidences[first + row] = confidenceOf(ops, logits);
        });
        if (!head.vocabulary || head.isDrafter) continue;
        head.forReducedLogits(features, (logits, row) => {
          confidences[first + row] = Math.min(confidences[first + row] as number, promiseOf(ops, logits));
        });
      }
    }
    return scored.map(({ head, ...scores }) => ({ layer: head.layer, ...scores }));
  }
}
