import { CACHE_BLOCK_TOKENS, type DecodingOps, type Fusion, type PackedMatrix } from "@offramp/kernels";
import {
  type DecodingPass,
  KvCache,
  type PackedSublayer,
  PackedTransformer,
  Packer,
  packSublayers,
  Scratch,
  type TransformerConfig,
  type WeightSource,
} from "@offramp/transformer";
import type { Head } from "./head.js";
import type { EarlyExitModel, HeadScores, TokenBatch } from "./model.js";

/** Rows whose logits exist at once. */
const LOGIT_ROWS = 32;

/** A `Head` with its weights packed for decoding. */
export class PackedHead {
  readonly #features: Scratch;
  readonly #logits: Scratch;

  private constructor(
    ops: DecodingOps,
    private readonly head: Head,
    private readonly sublayers: readonly PackedSublayer[],
    private readonly fusion: Fusion,
    private readonly output: PackedMatrix,
  ) {
    this.#features = new Scratch(ops);
    this.#logits = new Scratch(ops);
  }

  static async pack(packer: Packer, head: Head): Promise<PackedHead> {
    const norm = head.norm && (await packer.norm(head.norm));
    const output = await packer.vocabulary(head.output, norm?.gain);
    return new PackedHead(packer.ops, head, await packSublayers(packer, head.sublayers), { norm }, output);
  }

  get layer(): number {
    return this.head.layer;
  }

  get depth(): number {
    return this.head.depth;
  }

  /** Of weights, read for each prediction. */
  get bytes(): number {
    return this.sublayers.reduce((sum, { bytes }) => sum + bytes, this.output.bytes);
  }

  /** The state at the head's depth, after the head's own sublayers. `state` is left as it is. */
  features(pass: DecodingPass, state: Float32Array): Float32Array {
    if (this.sublayers.length === 0) return state;
    const features = this.#features.take(state.length);
    features.set(state);
    for (const sublayer of this.sublayers) sublayer.apply(pass, features);
    return features;
  }

  /** Calls `use` with the logits of each row of `features` in turn. It may change them, but not keep them. */
  forLogits(features: Float32Array, use: (logits: Float32Array, row: number) => void): void {
    const [vocabulary, hidden] = this.head.output.shape as [number, number];
    for (let first = 0; first * hidden < features.length; first += LOGIT_ROWS) {
      const input = features.subarray(first * hidden, (first + LOGIT_ROWS) * hidden);
      const rows = input.length / hidden;
      const logits = this.#logits.take(rows * vocabulary);
      this.output.project(input, logits, this.fusion);
      for (let row = 0; row < rows; row++) use(logits.subarray(row * vocabulary, (row + 1) * vocabulary), first + row);
    }
  }
}

/** A model with its weights rounded and packed for decoding. */
export class PackedModel {
  #scoringCache: KvCache | undefined;

  private constructor(
    readonly ops: DecodingOps,
    readonly backbone: PackedTransformer,
    /** From shallow to deep. */
    readonly exits: readonly PackedHead[],
    /** The full model's. */
    readonly head: PackedHead,
  ) {}

  /** Reads the model's values from `source`, a chunk at a time, and those of the exits at `exitLayers`. */
  static async pack(
    ops: DecodingOps,
    model: EarlyExitModel,
    source: WeightSource,
    exitLayers: readonly number[] = model.layout.layers,
  ): Promise<PackedModel> {
    const packer = new Packer(ops, source);
    // First, so that a matrix that others share is rounded to suit the full model's norm.
    const head = await PackedHead.pack(packer, model.heads.at(-1) as Head);
    const backbone = await PackedTransformer.pack(packer, model.backbone);
    const exits: PackedHead[] = [];
    for (const exit of model.heads.slice(0, -1)) {
      if (exitLayers.includes(exit.layer)) exits.push(await PackedHead.pack(packer, exit));
    }
    return new PackedModel(ops, backbone, exits, head);
  }

  get config(): TransformerConfig {
    return this.backbone.config;
  }

  /** As `EarlyExitModel.score`, through the kernels that generation uses. */
  score({ inputs, targets, sequenceLength: rows }: TokenBatch): HeadScores[] {
    const { ops } = this;
    const blocks = Array.from({ length: Math.ceil(rows / CACHE_BLOCK_TOKENS) }, (_, block) => block);
    if (!this.#scoringCache || this.#scoringCache.blocks < blocks.length)
      this.#scoringCache = new KvCache(ops, blocks.length);
    const scored = [...this.exits, this.head].map((head) => ({
      head,
      losses: new Float32Array(inputs.length),
      topTokens: new Int32Array(inputs.length),
    }));
    for (let first = 0; first < inputs.length; first += rows) {
      const ids = inputs.subarray(first, first + rows);
      this.backbone.apply(this.#scoringCache, [{ rows, start: 0, blocks }], ids, (depth, state, pass) => {
        const scores = scored.find(({ head }) => head.depth === depth);
        scores?.head.forLogits(scores.head.features(pass, state), (logits, row) => {
          const logit = logits[targets[first + row] as number];
          scores.losses[first + row] = logit === undefined ? 0 : ops.logSumExp(logits, 1, -Infinity) - logit;
          scores.topTokens[first + row] = ops.draw(logits, 0, -Infinity, [0, 0], 0);
        });
      });
    }
    return scored.map(({ head, losses, topTokens }) => ({ layer: head.layer, losses, topTokens }));
  }
}
