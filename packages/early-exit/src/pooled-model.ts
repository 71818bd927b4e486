import {
  type Backend,
  CACHE_BLOCK_TOKENS,
  type Heads,
  type LayerCache,
  type Tensor,
  type WeightType,
} from "@offramp/kernels";
import {
  type CachedRows,
  consume,
  DecodingPass,
  disposeAll,
  LayerFactory,
  type LinearLayer,
  Packer,
  type Parameter,
  parametersOf,
  TensorGroup,
  type Tokens,
  Transformer,
  type TransformerConfig,
  type WeightSource,
} from "@offramp/transformer";
import { type Pooling, pool } from "./pooling.js";

export interface DenseSpec {
  readonly name: string;
  readonly inputs: number;
  readonly outputs: number;
  readonly biased: boolean;
  readonly activation?: "tanh" | "relu" | undefined;
}

/** What makes a vector of a text's last states: poolings, side by side, and then any dense layers. */
export interface PooledHead {
  readonly pooling: readonly Pooling[];
  readonly dense: readonly DenseSpec[];
}

export interface PooledText {
  readonly ids: readonly number[];
  /** For a model that tells the two texts of a pair apart. Default: 0. */
  readonly typeIds?: readonly number[] | undefined;
  /** The opening tokens that pooling leaves out. */
  readonly unpooled: number;
}

/** A text is read whole, so no layer's keys and values are wanted again, and all the layers can use the same blocks. */
class ScratchCache {
  readonly #caches: Map<string, LayerCache> = new Map();
  #blocks: number = 0;

  constructor(
    private readonly ops: Backend,
    private readonly half: boolean,
  ) {}

  reserve(blocks: number): void {
    if (blocks <= this.#blocks) return;
    this.dispose();
    this.#blocks = 2 ** Math.ceil(Math.log2(blocks));
  }

  of({ heads }: { readonly heads: Heads }): LayerCache {
    const shape = `${heads.kvHeads} ${heads.headSize}`;
    const cache = this.#caches.get(shape) ?? this.ops.cache(heads, this.#blocks, this.half);
    this.#caches.set(shape, cache);
    return cache;
  }

  dispose(): void {
    disposeAll([...this.#caches.values()]);
    this.#caches.clear();
  }
}

/** A backbone with a head that gives one vector for each text: an embedding, or a classifier's logits. */
export class PooledModel {
  readonly backbone: Transformer;
  readonly dense: readonly (DenseSpec & LinearLayer)[];
  /** Of a text's vector. */
  readonly width: number;
  readonly #group: TensorGroup;
  readonly #cache: ScratchCache;

  /** It has no values until `load`. */
  constructor(
    readonly ops: Backend,
    readonly config: TransformerConfig,
    private readonly head: PooledHead,
    readonly weightType: WeightType,
    /** The row of the table of positions that a text's first token takes. */
    private readonly firstPosition: number = 0,
  ) {
    // Tying leaves out the output matrix, which nothing here reads.
    this.backbone = new Transformer({
      ...config,
      tiedEmbeddings: true,
      headTransform: undefined,
      sentenceOrder: false,
    });
    this.dense = head.dense.map((spec) => ({
      ...spec,
      ...new LayerFactory({ ...config, hidden: spec.inputs }).dense(spec.name, spec.outputs, spec),
    }));
    this.width = head.dense.at(-1)?.outputs ?? head.pooling.length * config.hidden;
    this.#group = new TensorGroup(ops);
    // Only a GPU's attention is the faster for 16-bit keys. A CPU has these in its cache, and would have to widen them.
    this.#cache = new ScratchCache(ops, weightType !== "fp32" && !ops.exactRows);
  }

  get parameters(): Parameter[] {
    return parametersOf(this.backbone.parameters, ...this.dense);
  }

  async load(source: WeightSource): Promise<void> {
    const packer = new Packer(this.ops, source, this.weightType, 0);
    // The head runs once for each text, so rounding it would gain nothing.
    for (const parameter of parametersOf(...this.dense)) await packer.load(parameter, { type: "fp32" });
    await packer.load(this.backbone.embedding.table, await packer.vocabularyFormat());
    for (const parameter of this.backbone.parameters) await packer.load(parameter);
  }

  /** [texts, width], from one pass over their rows, end to end and with no padding. */
  read(texts: readonly PooledText[]): Float32Array {
    const { ops, backbone } = this;
    const { tokens, segments } = this.#layOut(texts);
    const pass = new DecodingPass(ops, this.#group, this.#cache, segments);
    try {
      // The last sublayer is an MLP, which needs to run only on the rows that are pooled.
      const to = backbone.sublayers.length - 1;
      const attended = backbone.advance(pass, pass.run(backbone.embedding, tokens), { to });
      const { state, counts } = this.#pooledRows(attended, texts);
      return this.#applyHead(pass, backbone.advance(pass, state, { from: to }), texts, counts);
    } finally {
      pass.dispose();
    }
  }

  #layOut(texts: readonly PooledText[]): { tokens: Tokens; segments: CachedRows[] } {
    const total = texts.reduce((sum, { ids }) => sum + ids.length, 0);
    const tokens = {
      ids: new Int32Array(total),
      positions: new Int32Array(total),
      secondPositions: new Int32Array(total),
    };
    const seesAll = this.config.objective === "masks";
    let [first, blocks] = [0, 0];
    const segments = texts.map(({ ids, typeIds = [] }) => {
      const rows = ids.length;
      tokens.ids.set(ids, first);
      tokens.secondPositions.set(typeIds, first);
      for (let row = 0; row < rows; row++) tokens.positions[first++] = this.firstPosition + row;
      const table = Array.from({ length: Math.ceil(rows / CACHE_BLOCK_TOKENS) }, () => blocks++);
      const positions = seesAll ? ids.map(() => rows - 1) : undefined;
      return { rows, start: 0, positions, tables: { full: table, windowed: table } };
    });
    this.#cache.reserve(blocks);
    return { tokens, segments };
  }

  /** Consumes a state, and gives the rows that the head reads, with how many each text has. */
  #pooledRows(tensor: Tensor, texts: readonly PooledText[]): { state: Tensor; counts: number[] } {
    const only = this.head.pooling.join();
    if (only !== "cls" && only !== "lasttoken") return { state: tensor, counts: texts.map(({ ids }) => ids.length) };
    let end = 0;
    const rows = texts.map(({ ids, unpooled }) => {
      end += ids.length;
      return { tensor, row: only === "cls" ? end - ids.length + unpooled : end - 1 };
    });
    return { state: consume(tensor, () => this.ops.stackRows(rows, this.config.hidden)), counts: rows.map(() => 1) };
  }

  /** Consumes the last state, which has `counts` rows of each text. */
  #applyHead(pass: DecodingPass, state: Tensor, texts: readonly PooledText[], counts: readonly number[]): Float32Array {
    const [{ ops }, { hidden }, { pooling }] = [this, this.config, this.head];
    const normed = consume(state, () => consume(ops.norm(state, this.backbone.finalNorm), ops.read));
    const pooled = new Float32Array(texts.length * pooling.length * hidden);
    let [end, filled] = [0, 0];
    for (const [text, { ids, unpooled }] of texts.entries()) {
      const count = counts[text] as number;
      end += count;
      const own = normed.subarray((end - Math.min(count, ids.length - unpooled)) * hidden, end * hidden);
      for (const mode of pooling) pool(mode, own, unpooled, pooled.subarray(hidden * filled++, hidden * filled));
    }
    if (this.dense.length === 0) return pooled;

    let x = ops.tensor(pooled, [texts.length, pooling.length * hidden]);
    for (const layer of this.dense) {
      const around = layer.activation === "relu" ? { activation: layer.activation } : {};
      x = consume(x, (input) => pass.run({ parameters: [], apply: () => pass.project(input, layer, around) }, input));
      if (layer.activation === "tanh") x = consume(x, ops.tanh);
    }
    return consume(x, ops.read);
  }

  dispose(): void {
    disposeAll([...this.parameters, this.#cache]);
  }
}
