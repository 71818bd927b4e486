import { InputError } from "@offramp/base";
import type { OldDecodingOps as DecodingOps, OldPackedMatrix as PackedMatrix, Segment } from "@offramp/kernels";
import type { TransformerConfig } from "../config.js";
import { RotaryAngles } from "../rotary.js";
import type { Transformer } from "../transformer.js";
import type { KvCache } from "./kv-cache.js";
import type { Packer } from "./packer.js";
import type { DecodingPass } from "./pass.js";
import { Scratch } from "./scratch.js";
import { type PackedSublayer, packSublayers } from "./sublayer.js";

/** A backbone, or a pipeline stage of one, with its weights packed for decoding. It runs one pass at a time, over any number of sequences. */
export class PackedTransformer {
  readonly #rotary: RotaryAngles | undefined;
  readonly #scratch: Record<"state" | "angles" | "qkv" | "attended" | "activated", Scratch>;

  private constructor(
    private readonly ops: DecodingOps,
    readonly config: TransformerConfig,
    private readonly embedding: PackedMatrix | undefined,
    private readonly positions: PackedMatrix | undefined,
    private readonly secondPositions: PackedMatrix | undefined,
    /** Those from the depth `from` on. */
    readonly sublayers: readonly PackedSublayer[],
    private readonly from: number,
  ) {
    const scratch = (): Scratch => new Scratch(ops);
    this.#rotary = config.rotaryBase === undefined ? undefined : new RotaryAngles(config);
    this.#scratch = { state: scratch(), angles: scratch(), qkv: scratch(), attended: scratch(), activated: scratch() };
  }

  static async pack(
    packer: Packer,
    { config, embedding, positions, secondPositions, sublayers }: Transformer,
    { from, to, embeds }: { readonly from: number; readonly to: number; readonly embeds: boolean },
  ): Promise<PackedTransformer> {
    if (config.fills === "masks")
      throw new InputError(
        "A BERT model runs on one rank, with fp32 weights. Leave out --weight-type and any parallel flag.",
      );
    return new PackedTransformer(
      packer.ops,
      config,
      embeds ? await packer.vocabulary(embedding) : undefined,
      embeds && positions ? await packer.matrix(positions, { type: "fp32" }) : undefined,
      embeds && secondPositions ? await packer.matrix(secondPositions, { type: "fp32" }) : undefined,
      await packSublayers(packer, sublayers.slice(from, to)),
      from,
    );
  }

  /** For the segments' rows, end to end. It is good until the next is made. */
  passOver(cache: KvCache, segments: readonly Segment[]): DecodingPass {
    const positions = new Int32Array(segments.reduce((sum, { rows }) => sum + rows, 0));
    let row = 0;
    for (const segment of segments)
      for (let at = 0; at < segment.rows; at++) positions[row++] = segment.positions?.[at] ?? segment.start + at;
    return {
      segments,
      positions,
      cache,
      attend: this.ops.attention(segments, this.#anglesAt(positions)),
      scratch: this.#scratch,
    };
  }

  /** The state at depth 0, [rows, hidden], in an array that the next call uses again. */
  embed(
    {
      positions,
      secondPositions,
    }: Pick<DecodingPass, "positions"> & { readonly secondPositions?: Int32Array | undefined },
    ids: Int32Array,
  ): Float32Array {
    const state = this.#scratch.state.take(ids.length * this.config.hidden);
    (this.embedding as PackedMatrix).lookUp(ids, state);
    this.positions?.lookUp(positions, state, true);
    this.secondPositions?.lookUp(secondPositions ?? ids.map(() => 0), state, true);
    return state;
  }

  /** Takes `state` from one depth to another, in place, and adds its keys and values to the cache on the way. */
  run(pass: DecodingPass, state: Float32Array, from: number, to: number): void {
    for (let depth = from; depth < to; depth++)
      (this.sublayers[depth - this.from] as PackedSublayer).apply(pass, state);
  }

  /** As `KvCache.copy`. */
  copyCached(cache: KvCache, blocks: readonly number[], from: number, to: number): void {
    cache.copy(blocks, from, to);
  }

  /** Embeds the segments' tokens and runs every layer. */
  apply(cache: KvCache, segments: readonly Segment[], ids: Int32Array): Float32Array {
    const pass = this.passOver(cache, segments);
    const state = this.embed(pass, ids);
    this.run(pass, state, 0, this.sublayers.length);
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
