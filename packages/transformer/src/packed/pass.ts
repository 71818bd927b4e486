import type { OldAttend as Attend, Segment } from "@offramp/kernels";
import type { KvCache } from "./kv-cache.js";
import type { Scratch } from "./scratch.js";

/** What all the sublayers of one pass over packed weights share. */
export interface DecodingPass {
  readonly segments: readonly Segment[];
  /** Of each row. */
  readonly positions: Int32Array;
  readonly cache: KvCache;
  readonly attend: Attend;
  /** Room for what lies between a sublayer's projections. */
  readonly scratch: Readonly<Record<"qkv" | "attended" | "activated", Scratch>>;
}
