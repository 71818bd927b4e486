import type { Tensor } from "@offramp/kernels";
import { attentionSublayer, block, mlpSublayer } from "./block.js";
import type { TransformerConfig } from "./config.js";
import type { PassContext } from "./context.js";
import { LayerFactory, type TensorShare } from "./layer-factory.js";
import type { LinearLayer, NormLayer, Parameter } from "./parameter.js";
import type { OpenPass, Sublayer } from "./sublayer.js";
import { consume } from "./tensors.js";

/** A pipeline stage's dealings with its neighbours, in one pass. */
export interface Handover {
  /** Gives what the pass starts from, which it then owns. */
  readonly receive?: (() => Tensor) | undefined;
  /** Borrows what it ends with. */
  readonly send?: ((tensor: Tensor) => void) | undefined;
}

/** Some of the sublayers. With nothing to receive, the pass starts from the embedding. */
export interface Stretch extends Handover {
  /** Depths. Default: all. */
  readonly from?: number | undefined;
  readonly to?: number | undefined;
}

export interface ForwardOptions extends Stretch {
  /** Keep only each sublayer's input, and run it again in the backward pass. */
  readonly recompute?: boolean;
  /** What to multiply a layer's branches by, for each sequence. A layer with all zeros is not run. */
  readonly layerScales?: (layer: number) => Float32Array | undefined;
}

/** What BERT has around its output matrix. Every head shares it. */
export interface MaskHead {
  readonly transform: LinearLayer;
  readonly norm: NormLayer;
  readonly bias: Parameter;
}

/** BERT's judge of whether two sentences are in order, which reads the first token's last state. */
export interface OrderHead {
  readonly pooler: LinearLayer;
  readonly classifier: LinearLayer;
}

/** Each norm is named after what it follows, and applied by the next sublayer. */
function postNormLayers(factory: LayerFactory): { sublayers: Sublayer[]; finalNorm: NormLayer } {
  let finalNorm = factory.norm("embedding.norm");
  const sublayers = Array.from({ length: 2 * factory.config.layers }, (_, depth) => {
    const name = `layers.${layerAt(depth)}.${depth % 2 === 0 ? "attention" : "mlp"}`;
    const sublayer = (depth % 2 === 0 ? attentionSublayer : mlpSublayer)(factory, name, finalNorm);
    finalNorm = factory.norm(`${name}.norm`);
    return sublayer;
  });
  return { sublayers, finalNorm };
}

function preNormLayers(factory: LayerFactory): { sublayers: Sublayer[]; finalNorm: NormLayer } {
  const sublayers = Array.from({ length: factory.config.layers }, (_, index) => block(factory, `layers.${index + 1}`));
  return { sublayers: sublayers.flat(), finalNorm: factory.norm("norm") };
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
  readonly secondPositions: Parameter | undefined;
  readonly maskHead: MaskHead | undefined;
  readonly orderHead: OrderHead | undefined;

  constructor(
    readonly config: TransformerConfig,
    share?: TensorShare,
  ) {
    const factory = new LayerFactory(config, share);
    this.embedding = factory.vocabulary("embedding");
    const { hidden, maxPositions, secondPositions, fills } = config;
    this.positions = config.rotaryBase === undefined ? factory.positions("positions", maxPositions) : undefined;
    this.secondPositions = secondPositions ? factory.positions("secondPositions", secondPositions) : undefined;
    const { sublayers, finalNorm } = (fills === "masks" ? postNormLayers : preNormLayers)(factory);
    this.sublayers = sublayers;
    this.finalNorm = finalNorm;
    this.output = config.tiedEmbeddings ? this.embedding : factory.vocabulary("output");
    if (fills === "masks") {
      const transform = factory.dense("transform", hidden, "tokens");
      this.maskHead = { transform, norm: factory.norm("transform.norm"), bias: factory.vocabularyBias("logits") };
    }
    if (config.sentenceOrder)
      this.orderHead = { pooler: factory.dense("pooler", hidden), classifier: factory.dense("order", 2) };
    this.parameters = factory.parameters;
  }

  /** What the embedding reads. */
  get inputTables(): Parameter[] {
    return [this.embedding, this.positions, this.secondPositions].filter((table) => table !== undefined);
  }

  #embed(
    context: PassContext,
    ids: Int32Array,
    positions: Int32Array = context.layout.positions ?? ids.map((_, row) => row % context.sequenceLength),
  ): { output: Tensor; backward(outputGradient: Tensor): void } {
    const { ops, group } = context;
    const places: [Parameter, Int32Array][] = this.positions ? [[this.positions, positions]] : [];
    if (this.secondPositions) places.push([this.secondPositions, context.layout.secondPositions ?? ids.map(() => 0)]);
    const dropout = context.dropout("embedding", { skipped: group.ownRows?.first });
    const drop = (values: Tensor): Tensor => (dropout ? consume(values, () => ops.dropout(values, dropout)) : values);
    const sum = context.hold(this.inputTables, false, () =>
      places.reduce(
        (total, [table, rows]) => consume(ops.embedding(table, rows), (term) => ops.add(total, term)),
        group.lookUp(this.embedding, ids),
      ),
    );
    const backward = (gradient: Tensor): void =>
      context.hold(this.inputTables, true, () => {
        group.lookUpBackward(gradient, this.embedding, ids);
        for (const [table, rows] of places) ops.embeddingBackward(gradient, table, rows);
      });
    return {
      output: drop(group.keepOwnRows(sum)),
      backward: (outputGradient) => consume(drop(outputGradient), (own) => group.withAllRows(own, backward)),
    };
  }

  /** The state at depth 0, [ids.length, hidden]. By default the rows' positions are the context's. */
  embed(context: PassContext, ids: Int32Array, positions?: Int32Array): Tensor {
    return this.#embed(context, ids, positions).output;
  }

  /** The last state, [ids.length, hidden], with nothing saved. `visit` may borrow the state at each depth. */
  apply(
    context: PassContext,
    ids: Int32Array,
    visit?: (depth: number, state: Tensor) => void,
    { from = 0, to, receive, send, layerScales }: Omit<ForwardOptions, "recompute"> = {},
  ): Tensor {
    let state = receive?.() ?? this.embed(context, ids);
    visit?.(from, state);
    for (const [index, sublayer] of this.sublayers.slice(from, to).entries()) {
      state = consume(state, (input) => sublayer.apply(context, input, layerScales?.(layerAt(from + index))));
      visit?.(from + index + 1, state);
    }
    send?.(state);
    return state;
  }

  /**
   * Runs the layers and returns the backward pass. That asks `lossAt`, from the last depth to the first, for the
   * gradient of any loss that reads the state there, so no head need run, or hold its logits, any earlier. Those are
   * added to the gradient that a later stage hands over, so every weight gets its exact gradient.
   */
  forward(
    context: PassContext,
    ids: Int32Array,
    { from = 0, to, receive, send, recompute, layerScales }: ForwardOptions = {},
  ): (lossAt: (depth: number, state: Tensor) => Tensor | undefined, handover?: Handover) => void {
    const { ops } = context;
    const start = receive
      ? { output: receive(), backward: (gradient: Tensor) => gradient.dispose() }
      : this.#embed(context, ids);
    const steps: { sublayer: Sublayer; state: Tensor; pass: OpenPass | undefined }[] = [];
    let state = start.output;
    for (const [index, sublayer] of this.sublayers.slice(from, to).entries()) {
      const scales = layerScales?.(layerAt(from + index));
      // Other ranks may not skip it, and would wait for this one to hold its parameters too.
      const pass = scales?.every((scale) => scale === 0)
        ? context.hold(sublayer.parameters, false, () => undefined)
        : sublayer[recompute ? "forwardRecomputing" : "forward"](context, state, scales);
      state = pass?.output ?? state;
      steps.push({ sublayer, state, pass });
    }
    send?.(state);

    return (lossAt, handover = {}) => {
      const gradientAt = (depth: number, tapped: Tensor, later: Tensor | undefined): Tensor => {
        const own = lossAt(depth, tapped);
        if (own && later) return consume(later, () => ops.add(own, later));
        // A pass that fills a pipeline's bubble can end above its last loss.
        return own ?? later ?? ops.build(tapped.shape, (values) => values.fill(0));
      };
      let gradient = handover.receive?.();
      for (const [index, step] of [...steps.entries()].reverse()) {
        gradient = gradientAt(from + index + 1, step.state, gradient);
        step.pass?.output.dispose();
        if (step.pass) gradient = step.pass.backward(gradient);
        else context.hold(step.sublayer.parameters, true, () => {});
      }
      gradient = gradientAt(from, start.output, gradient);
      start.output.dispose();
      handover.send?.(gradient);
      start.backward(gradient);
    };
  }
}

/** The layer, counted from 1, of the sublayer that follows a depth. */
function layerAt(depth: number): number {
  return Math.floor(depth / 2) + 1;
}
