import type { Tensor } from "@offramp/kernels";
import { block } from "./block.js";
import type { TransformerConfig } from "./config.js";
import type { PassContext } from "./context.js";
import { LayerFactory, type NormLayer, type Parameter } from "./parameter.js";
import { consume, type OpenPass, type Sublayer } from "./sublayer.js";

export interface ForwardOptions {
  /** Keep only each sublayer's input, and run it again in the backward pass. */
  readonly recompute?: boolean;
  /** What to multiply a layer's branches by, for each sequence. A layer with all zeros is not run. */
  readonly layerScales?: (layer: number) => Float32Array | undefined;
}

/**
 * The backbone. Its residual stream is addressed by depth, the number of sublayers passed: layer n's output is at
 * depth 2n, and the state between its attention and its MLP at 2n - 1.
 */
export class Transformer {
  readonly parameters: readonly Parameter[];
  readonly sublayers: readonly Sublayer[];
  readonly finalNorm: NormLayer;
  /** [vocabSize, hidden] */
  readonly output: Parameter;
  /** [vocabSize, hidden] */
  readonly embedding: Parameter;
  /** [maxPositions, hidden], unless positions are rotary. */
  readonly positions: Parameter | undefined;

  constructor(readonly config: TransformerConfig) {
    const factory = new LayerFactory(config);
    this.embedding = factory.table("embedding", config.vocabSize);
    this.positions = config.rotaryBase === undefined ? factory.table("positions", config.maxPositions) : undefined;
    this.sublayers = Array.from({ length: config.layers }, (_, index) => block(factory, `layers.${index + 1}`)).flat();
    this.finalNorm = factory.norm("norm");
    this.output = config.tiedEmbeddings ? this.embedding : factory.table("output", config.vocabSize);
    this.parameters = factory.parameters;
  }

  #embed(
    context: PassContext,
    ids: Int32Array,
    positions: Int32Array = ids.map((_, row) => row % context.sequenceLength),
  ): { output: Tensor; backward(outputGradient: Tensor): void } {
    const { ops } = context;
    const table = this.positions;
    const dropout = context.dropout("embedding");
    const drop = (values: Tensor): Tensor => (dropout ? consume(values, () => ops.dropout(values, dropout)) : values);
    const tokens = ops.embedding(this.embedding, ids);
    return {
      output: drop(table ? consume(ops.embedding(table, positions), (rows) => ops.add(tokens, rows)) : tokens),
      backward: (outputGradient) =>
        consume(drop(outputGradient), (gradient) => {
          ops.embeddingBackward(gradient, this.embedding, ids);
          if (table) ops.embeddingBackward(gradient, table, positions);
        }),
    };
  }

  /** The state at depth 0, [ids.length, hidden]. By default the rows' positions are those of whole sequences. */
  embed(context: PassContext, ids: Int32Array, positions?: Int32Array): Tensor {
    return this.#embed(context, ids, positions).output;
  }

  /** The last state, [ids.length, hidden], with nothing saved. `visit` may borrow the state at each depth. */
  apply(context: PassContext, ids: Int32Array, visit?: (depth: number, state: Tensor) => void): Tensor {
    let state = this.embed(context, ids);
    visit?.(0, state);
    for (const [index, sublayer] of this.sublayers.entries()) {
      state = consume(state, (input) => sublayer.apply(context, input));
      visit?.(index + 1, state);
    }
    return state;
  }

  /**
   * Runs every layer and returns the backward pass. That asks `lossAt`, from the last depth to the first, for the
   * gradient of any loss that reads the state there, so no head need run, or hold its logits, any earlier.
   */
  forward(
    context: PassContext,
    ids: Int32Array,
    { recompute, layerScales }: ForwardOptions = {},
  ): (lossAt: (depth: number, state: Tensor) => Tensor | undefined) => void {
    const embedded = this.#embed(context, ids);
    const stages: { depth: number; state: Tensor; pass: OpenPass | undefined }[] = [];
    let state = embedded.output;
    for (const [index, sublayer] of this.sublayers.entries()) {
      const scales = layerScales?.(Math.floor(index / 2) + 1);
      const skipped = scales?.every((scale) => scale === 0);
      const pass = skipped ? undefined : sublayer[recompute ? "forwardRecomputing" : "forward"](context, state, scales);
      state = pass?.output ?? state;
      stages.push({ depth: index + 1, state, pass });
    }
    return (lossAt) => {
      let gradient: Tensor | undefined;
      for (const stage of stages.toReversed()) {
        const own = lossAt(stage.depth, stage.state);
        gradient = own && gradient ? consume(gradient, (later) => context.ops.add(own, later)) : (own ?? gradient);
        if (!gradient) throw new Error("the last state needs a loss");
        if (!stage.pass) continue;
        stage.pass.output.dispose();
        gradient = stage.pass.backward(gradient);
      }
      embedded.output.dispose();
      embedded.backward(gradient as Tensor);
    };
  }
}
