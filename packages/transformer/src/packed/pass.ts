import type { Attend } from "@offramp/kernels";
import type { KvCache } from "./kv-cache.js";

/** What all the sublayers of one pass over packed weights share. */
export interface DecodingPass {
  readonly cache: KvCache;
  readonly attend: Attend;
  /** Room for what lies between a sublayer's projections: [rows, the width of each]. */
  readonly qkv: Float32Array;
  readonly attended: Float32Array;
  readonly activated: Float32Array;
}
