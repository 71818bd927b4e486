import { InputError } from "@offramp/base";
import type { Ops, Tensor } from "@offramp/kernels";
import {
  attentionSublayer,
  block,
  consume,
  type Handover,
  LayerFactory,
  mlpSublayer,
  type Parameter,
  PassContext,
  type RowLayout,
  type Spread,
  type Sublayer,
  type TensorShare,
  Transformer,
  type TransformerConfig,
} from "@offramp/transformer";
import { checkExitLayers, type ExitLayout, exitLayoutSchema } from "./config.js";
import { type Ending, Head, previousRows, type Reading } from "./head.js";
import type { Stage } from "./stage.js";

/** Whole sequences end to end. A negative target is not scored. */
export interface TokenBatch extends RowLayout {
  readonly inputs: Int32Array;
  readonly targets: Int32Array;
  /** For BERT: of each sequence, 1 if its two sentences were swapped. */
  readonly swapped?: Int32Array | undefined;
}

export interface HeadScores {
  readonly layer: number;
  readonly losses: Float32Array;
  readonly topTokens: Int32Array;
}

/** Of a model that is spread over ranks: this rank's part. */
export interface Placing {
  readonly stage?: Stage | undefined;
  readonly spread?: Spread | undefined;
}

function endingOf({ maskHead, config }: Transformer, order?: Ending["order"]): Ending | undefined {
  return maskHead && { ...maskHead, activation: { kind: config.activation, gated: false }, order };
}

function exitHead(backbone: Transformer, factory: LayerFactory, layout: ExitLayout, layer: number): Head {
  const ending = endingOf(backbone);
  if (layout.head === "shared") {
    // Where norms follow the layers, each layer has a last norm of its own.
    const norm = ending ? backbone.sublayers[2 * layer]?.norm : backbone.finalNorm;
    return new Head(layer, 2 * layer, [], norm, backbone.output, undefined, ending);
  }
  const name = `exits.${layer}`;
  // An mlp head stands beside the layer's own MLP: it reads the same state, through the same norm.
  const depth = layout.head === "mlp" ? 2 * layer - 1 : 2 * layer;
  const sublayers: Sublayer[] = [];
  if (layout.head === "mlp") sublayers.push(mlpSublayer(factory, `${name}.mlp`, backbone.sublayers[depth]?.norm));
  if (layout.head === "block") sublayers.push(...block(factory, name));
  if (layout.head === "adapter") sublayers.push(attentionSublayer(factory, `${name}.attention`));
  const entry =
    layout.head === "lens"
      ? ({ kind: "lens", linear: factory.square(`${name}.lens`, "correction") } as const)
      : undefined;
  const norm = layout.norm ? factory.norm(`${name}.norm`) : undefined;
  const output = layout.tied ? backbone.output : factory.vocabulary(`${name}.output`);
  return new Head(layer, depth, sublayers, norm, output, entry, ending);
}

function drafterHead(
  backbone: Transformer,
  factory: LayerFactory,
  { layer, attention, ffn }: NonNullable<ExitLayout["drafter"]>,
): Head {
  const reading = (name: string): Reading => ({
    norm: factory.norm(`drafter.${name}.norm`),
    linear: factory.square(`drafter.${name}`, "projection"),
  });
  const entry = { kind: "drafter", state: reading("state"), previous: reading("previous") } as const;
  const sublayers: Sublayer[] = [];
  if (attention) sublayers.push(attentionSublayer(factory, "drafter.attention"));
  if (ffn > 0) sublayers.push(mlpSublayer(factory, "drafter.mlp"));
  return new Head(layer, 2 * layer, sublayers, factory.norm("drafter.norm"), backbone.output, entry);
}

function checkDrafting({ layers, drafter, vocabulary }: ExitLayout, config: TransformerConfig): void {
  const [above = config.layers] = layers;
  if (drafter && drafter.layer >= above) {
    throw new InputError(`The drafter must be below layer ${above}, but is at layer ${drafter.layer}.`);
  }
  if (vocabulary?.some((id, at) => id >= (vocabulary[at + 1] ?? config.vocabSize))) {
    throw new InputError(`The ids of a reduced vocabulary must rise, and stay below ${config.vocabSize}.`);
  }
}

/** A transformer and its exits. It holds no memory until its parameters are initialised or loaded. */
export class EarlyExitModel {
  readonly backbone: Transformer;
  readonly layout: ExitLayout;
  /** Any drafter, the exits from shallow to deep, and last the full model's own head. */
  readonly heads: readonly Head[];
  /** Those that the exits do not share with the backbone. */
  readonly exitParameters: readonly Parameter[];
  readonly parameters: readonly Parameter[];

  constructor(
    readonly config: TransformerConfig,
    given: ExitLayout = { layers: [], head: "norm", tied: true, norm: true },
    share?: TensorShare,
  ) {
    this.layout = exitLayoutSchema.parse(given);
    const { layers, drafter } = this.layout;
    checkExitLayers(layers, config.layers);
    checkDrafting(this.layout, config);
    const backbone = new Transformer(config, share);
    const factory = new LayerFactory(config, share);
    this.backbone = backbone;
    const drafterFactory = new LayerFactory({ ...config, ffn: drafter?.ffn ?? 0, layers: 1 }, share);
    this.heads = [
      ...(drafter ? [drafterHead(backbone, drafterFactory, drafter)] : []),
      ...layers.map((layer) => exitHead(backbone, factory, this.layout, layer)),
      new Head(
        config.layers,
        2 * config.layers,
        [],
        backbone.finalNorm,
        backbone.output,
        undefined,
        endingOf(backbone, backbone.orderHead),
      ),
    ];
    this.exitParameters = [...drafterFactory.parameters, ...factory.parameters];
    this.parameters = [...backbone.parameters, ...this.exitParameters];
  }

  /** Those of `heads` at these layers, and the full model's. Default: all. */
  headsAt(exitLayers?: readonly number[]): Head[] {
    return this.heads.filter(({ layer }) => layer === this.config.layers || (exitLayers?.includes(layer) ?? true));
  }

  initialise(ops: Ops, seed: number): void {
    for (const parameter of this.parameters) parameter.initialise(ops, seed);
  }

  /** Every head's loss and top token for each row, with no dropout, in the order of `heads`. */
  score(
    ops: Ops,
    { inputs, targets, ...layout }: TokenBatch,
    { stage, spread }: Placing = {},
    handover?: Handover,
  ): HeadScores[] {
    const context = new PassContext(ops, this.config, { ...layout, spread });
    const scores: HeadScores[] = [];
    let drafterState: Tensor | undefined;
    const visit = (depth: number, state: Tensor): void => {
      const head = (stage ?? this).heads.find((candidate) => candidate.depth === depth);
      if (head?.entry?.kind === "drafter") drafterState = ops.sliceRows(state, 0, inputs.length);
      else if (head) scores.push({ layer: head.layer, ...head.score(context, state, targets) });
    };
    const last = this.backbone.apply(context, inputs, visit, { ...stage, ...handover });
    if (drafterState) {
      const [drafter, state] = [this.heads[0] as Head, drafterState];
      const shifted = ops.tensor(previousRows(ops.read(last), this.config.hidden, layout.sequenceLength), last.shape);
      scores.unshift({
        layer: drafter.layer,
        ...consume(shifted, () => drafter.score(context, state, targets, shifted)),
      });
      state.dispose();
    }
    last.dispose();
    context.dispose();
    return scores;
  }

  /** As `score`, for a model with no drafter, and with the probability that each head gives its own top token. */
  confidences(
    ops: Ops,
    { inputs, targets, ...layout }: TokenBatch,
  ): (HeadScores & { readonly confidences: Float32Array })[] {
    const context = new PassContext(ops, this.config, layout);
    const scores: ReturnType<EarlyExitModel["confidences"]> = [];
    const visit = (depth: number, state: Tensor): void => {
      const head = this.heads.find((candidate) => candidate.depth === depth);
      if (!head) return;
      const scored = head.score(context, state, targets);
      const confidences = head.score(context, state, scored.topTokens).losses.map((loss) => Math.exp(-loss));
      scores.push({ layer: head.layer, ...scored, confidences });
    };
    this.backbone.apply(context, inputs, visit).dispose();
    context.dispose();
    return scores;
  }

  dispose(): void {
    for (const parameter of this.parameters) parameter.dispose();
  }
}
