import type { Ops } from "@offramp/kernels";
import {
  block,
  LayerFactory,
  mlpSublayer,
  type Parameter,
  PassContext,
  type Sublayer,
  Transformer,
  type TransformerConfig,
} from "@offramp/transformer";
import { checkExitLayers, type ExitLayout } from "./config.js";
import { Head } from "./head.js";

/** Whole sequences end to end. A negative target is not scored. */
export interface TokenBatch {
  readonly inputs: Int32Array;
  readonly targets: Int32Array;
  readonly sequenceLength: number;
}

export interface HeadScores {
  readonly layer: number;
  readonly losses: Float32Array;
  readonly topTokens: Int32Array;
}

function exitHead(backbone: Transformer, factory: LayerFactory, layout: ExitLayout, layer: number): Head {
  if (layout.head === "shared") return new Head(layer, 2 * layer, [], backbone.finalNorm, backbone.output);
  const name = `exits.${layer}`;
  // An mlp head stands beside the layer's own MLP: it reads the same state, through the same norm.
  const depth = layout.head === "mlp" ? 2 * layer - 1 : 2 * layer;
  const sublayers: Sublayer[] = [];
  if (layout.head === "mlp") sublayers.push(mlpSublayer(factory, `${name}.mlp`, backbone.sublayers[depth]?.norm));
  if (layout.head === "block") sublayers.push(...block(factory, name));
  const norm = layout.norm ? factory.norm(`${name}.norm`) : undefined;
  const output = layout.tied ? backbone.output : factory.table(`${name}.output`, backbone.config.vocabSize);
  return new Head(layer, depth, sublayers, norm, output);
}

/** A transformer and its exits. It holds no memory until its parameters are initialised or loaded. */
export class EarlyExitModel {
  readonly backbone: Transformer;
  readonly layout: ExitLayout;
  /** The exits from shallow to deep, and last the full model's own head. */
  readonly heads: readonly Head[];
  /** Those that the exits do not share with the backbone. */
  readonly exitParameters: readonly Parameter[];
  readonly parameters: readonly Parameter[];

  constructor(
    readonly config: TransformerConfig,
    { layers, head, tied, norm }: ExitLayout = { layers: [], head: "norm", tied: true, norm: true },
  ) {
    checkExitLayers(layers, config.layers);
    const backbone = new Transformer(config);
    const factory = new LayerFactory(config);
    this.backbone = backbone;
    this.layout = { layers, head, tied, norm };
    this.heads = [
      ...layers.map((layer) => exitHead(backbone, factory, this.layout, layer)),
      new Head(config.layers, 2 * config.layers, [], backbone.finalNorm, backbone.output),
    ];
    this.exitParameters = factory.parameters;
    this.parameters = [...backbone.parameters, ...factory.parameters];
  }

  initialise(ops: Ops, seed: number): void {
    for (const parameter of this.parameters) parameter.initialise(ops, seed);
  }

  /** Every head's loss and top token for each row, with no dropout, in the order of `heads`. */
  score(ops: Ops, { inputs, targets, sequenceLength }: TokenBatch): HeadScores[] {
    const context = new PassContext(ops, this.config, { sequenceLength });
    const scores: HeadScores[] = [];
    const last = this.backbone.apply(context, inputs, (depth, state) => {
      const head = this.heads.find((candidate) => candidate.depth === depth);
      if (head) scores.push({ layer: head.layer, ...head.score(context, state, targets) });
    });
    last.dispose();
    context.dispose();
    return scores;
  }

  dispose(): void {
    for (const parameter of this.parameters) parameter.dispose();
  }
}
