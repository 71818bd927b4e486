import type { DecodingOps, PackedMatrix, Segment } from "@offramp/kernels";
import type { TransformerConfig } from "../config.js";
import { RotaryAngles } from "../rotary.js";
import type { Transformer } from "../transformer.js";
import type { KvCache } from "./kv-cache.js";
import type { Packer } from "./packer.js";
import type { DecodingPass } from "./pass.js";
import { Scratch } from "./scratch.js";
import { type PackedSublayer, packSublayers } from "./sublayer.js";

/** A backbone with its weights packed for decoding. It runs one pass at a time, over any number of sequences. */
export class PackedTransformer {
  readonly #rotary: RotaryAngles | undefined;
  readonly #scratch: Record<"state" | "angles" | "qkv" | "attended" | "activated", Scratch>;

  private constructor(
    private readonly ops: DecodingOps,
    readonly config: TransformerConfig,
    private readonly embedding: PackedMatrix,
    private readonly positions: PackedMatrix | undefined,
    readonly sublayers: readonly PackedSublayer[],
  ) {
    const scratch = (): Scratch => new Scratch(ops);
    this.#rotary = positions ? undefined : new RotaryAngles(config);
    this.#scratch = { state: scratch(), angles: scratch(), qkv: scratch(), attended: scratch(), activated: scratch() };
  }

  static async pack(
    packer: Packer,
    { config, embedding, positions, sublayers }: Transformer,
  ): Promise<PackedTransformer> {
    return new PackedTransformer(
      packer.ops,
      config,
      await packer.vocabulary(embedding),
      positions && (await packer.matrix(positions, { type: "fp32" })),
      await packSublayers(packer, sublayers),
    );
  }

  /** What a block of a KvCache takes, over all layers. */
  get cacheBlockBytes(): number {
    return this.config.layers * this.ops.cacheBlockFloats(this.config) * Float32Array.BYTES_PER_ELEMENT;
  }

  /**
   * Adds `ids`, the segments' tokens end to end, to their sequences in `cache`. It gives the last state, [rows, hidden],
   * which is good until the next pass. `visit` may read the state at each depth.
   */
  apply(
    cache: KvCache,
    segments: readonly Segment[],
    ids: Int32Array,
    visit?: (depth: number, state: Float32Array, pass: DecodingPass) => void,
  ): Float32Array {
    const { hidden, heads, kvHeads, headSize, ffn } = this.config;
    const rows = ids.length;
    const positions = new Int32Array(rows);
    let row = 0;
    for (const segment of segments) for (let at = 0; at < segment.rows; at++) positions[row++] = segment.start + at;
    const pass: DecodingPass = {
      cache,
      attend: this.ops.attention(segments, this.#anglesAt(positions)),
      qkv: this.#scratch.qkv.take(rows * (heads + 2 * kvHeads) * headSize),
      attended: this.#scratch.attended.take(rows * heads * headSize),
      activated: this.#scratch.activated.take(rows * ffn),
    };
    const state = this.#scratch.state.take(rows * hidden);
    this.embedding.lookUp(ids, state);
    this.positions?.lookUp(positions, state, true);
    let depth = 0;
    for (const sublayer of this.sublayers) {
      sublayer.apply(pass, state);
      visit?.(++depth, state, pass);
    }
    return state;
  }

  #anglesAt(positions: Int32Array): Float32Array | undefined {
    if (!this.#rotary) return undefined;
    const { headSize } = this.config;
    const angles = this.#scratch.angles.take(positions.length * headSize);
    for (const [row, position] of positions.entries()) this.#rotary.write(position, angles, row * headSize);
    return angles;
  }
}
