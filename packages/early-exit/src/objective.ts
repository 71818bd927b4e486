import type { Ops, Tensor } from "@offramp/kernels";
import { PassContext } from "@offramp/transformer";
import type { ExitConfig } from "./config.js";
import { layerScales } from "./layer-drop.js";
import { lossWeights } from "./loss-weights.js";
import type { EarlyExitModel, TokenBatch } from "./model.js";

export interface ObjectiveOptions {
  readonly seed: number;
  readonly totalSteps: number;
  /** Save memory by running each sublayer again in the backward pass. */
  readonly recompute?: boolean;
}

export interface MicroBatchPosition {
  /** Counts from 1. */
  readonly step: number;
  /** Of the micro-batch, within the step's whole batch. */
  readonly firstSequence: number;
  /** The scored tokens of the whole step. Every loss is divided by this, so splitting the batch changes nothing. */
  readonly stepTokens: number;
}

/** The weighted sum of every head's cross-entropy. */
export class Objective {
  constructor(
    private readonly model: EarlyExitModel,
    private readonly config: ExitConfig,
    private readonly options: ObjectiveOptions,
  ) {}

  /**
   * Runs the backbone, and returns the backward step. Only that runs the heads, one at a time. It adds to the
   * gradients, and gives the rows' unweighted losses by layer, which the caller disposes.
   */
  forward(ops: Ops, batch: TokenBatch, position: MicroBatchPosition): () => Map<number, Tensor> {
    const { model, config } = this;
    const { seed, totalSteps, recompute } = this.options;
    const { step, firstSequence, stepTokens } = position;
    const { inputs, targets, sequenceLength } = batch;
    const depth = model.config.layers;
    const training = { seed, step, firstSequence, sequences: inputs.length / sequenceLength, totalSteps };
    const context = new PassContext(ops, model.config, { sequenceLength, training });
    const backward = model.backbone.forward(context, inputs, {
      recompute,
      layerScales: (layer) => layerScales(config, { layer, depth }, training),
    });
    return () => {
      const weights = lossWeights(config, depth, { updates: step - 1, totalSteps });
      const lossesByLayer = new Map<number, Tensor>();
      backward((stateDepth, state) => {
        const head = model.heads.find((candidate) => candidate.depth === stateDepth);
        const weight = head && weights.get(head.layer);
        if (!head || weight === undefined) return undefined;
        const { losses, stateGradient } = head.train(context, state, targets, {
          scale: weight / Math.max(1, stepTokens),
          temperature: config.temperatures?.[config.layers.indexOf(head.layer)] ?? 1,
          weightByConfidence: config.weightByConfidence && head.layer !== depth,
        });
        lossesByLayer.set(head.layer, losses);
        return stateGradient;
      });
      context.dispose();
      return lossesByLayer;
    };
  }
}
