import type { PackedHead, PackedModel } from "@offramp/early-exit";
import type { KvCache } from "@offramp/transformer";

/** In units of a pass over one row. */
export interface Costs {
  /** Each further row of a pass. */
  readonly row: number;
  /** The layers below an exit, and its prediction. */
  ofExit(head: PackedHead): { readonly layers: number; readonly head: number };
}

const TRIALS = 3;
const MANY_ROWS = 6;
/** Choosing a draft, and the bookkeeping around it. */
const DRAFT_OVERHEAD = 0.02;
/** Below this, a timing is more likely noise than the truth. */
const LEAST_ROW_COST = 0.03;

/** Times passes on this machine, which overwrites the cache's first block. An exit's costs follow from its bytes. */
export function measureCosts({ backbone, head, config }: PackedModel, cache: KvCache): Costs {
  const time = (rows: number): number => {
    const start = performance.now();
    head.forLogits(backbone.apply(cache, [{ rows, start: 0, blocks: [0] }], new Int32Array(rows)), () => {});
    return performance.now() - start;
  };
  const rows = Math.min(MANY_ROWS, config.maxPositions);
  let [one, many] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
  for (let trial = 0; trial < TRIALS; trial++) [one, many] = [Math.min(one, time(1)), Math.min(many, time(rows))];
  const bytesBelow = (depth: number): number =>
    backbone.sublayers.slice(0, depth).reduce((sum, { bytes }) => sum + bytes, 0);
  const all = bytesBelow(head.depth) + head.bytes;
  return {
    row: Math.max(LEAST_ROW_COST, (many / one - 1) / Math.max(1, rows - 1)),
    ofExit: (exit) => ({ layers: bytesBelow(exit.depth) / all, head: exit.bytes / all + DRAFT_OVERHEAD }),
  };
}
