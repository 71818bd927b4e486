// What rank 0 asks of the stages. An order passes down the pipeline until it is done, so every stage takes orders in the
// sequence in which they were given, and a pass always finds the keys and values of those before it.
import type { Segment } from "@offramp/kernels";

/** Heads are named by their layers. */
export type Order =
  | {
      readonly kind: "embed";
      readonly positions: Int32Array;
      readonly secondPositions: Int32Array | undefined;
      readonly ids: Int32Array;
    }
  | {
      readonly kind: "run";
      readonly segments: readonly Segment[];
      readonly state: Float32Array;
      readonly from: number;
      readonly to: number;
      /** If it is only to fill caches: the heads that are to see it on the way. Its answer is then empty. */
      readonly filling?: readonly number[];
    }
  | {
      readonly kind: "features";
      readonly head: number;
      readonly segments: readonly Segment[];
      readonly state: Float32Array;
      readonly previous: Float32Array | undefined;
    }
  | { readonly kind: "logits" | "reducedLogits"; readonly head: number; readonly features: Float32Array }
  | { readonly kind: "copy"; readonly blocks: readonly number[]; readonly from: number; readonly to: number };

export interface Dispatch {
  readonly order: Order;
  /** The stages that work on it. The last answers rank 0, except to a `copy`. */
  readonly firstStage: number;
  readonly lastStage: number;
  /** The size of the engine's cache. */
  readonly cacheBlocks: number;
}
