import type { PackedHead, PackedModel } from "@offramp/early-exit";
import type { DecodingPass, PackedTransformer } from "@offramp/transformer";

export type DecodingHead = Pick<PackedHead, keyof PackedHead>;

/** What the engine runs: a `PackedModel`, or a stand-in for one whose parts are on several ranks. */
export interface DecodingModel extends Pick<PackedModel, "ops" | "layout" | "config"> {
  readonly backbone: Pick<PackedTransformer, "passOver" | "embed" | "run" | "copyCached"> & {
    readonly sublayers: readonly { readonly bytes: number }[];
  };
  readonly exits: readonly DecodingHead[];
  readonly head: DecodingHead;
  /** Whether other ranks take part in its calls, so that one which has failed cannot be tried again. */
  readonly isSpread?: boolean;
  /**
   * Of a pipeline. It starts `state` from depth `from` through the remaining layers and past `heads`, only to fill their
   * caches, and returns once at most `mostPending` such passes are under way. Later calls find the caches filled.
   */
  sendOn?(
    pass: DecodingPass,
    state: Float32Array,
    from: number,
    heads: readonly DecodingHead[],
    mostPending: number,
  ): void;
}
