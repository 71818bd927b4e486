// Packed matrices of which each tensor rank holds a part. Every rank makes the same calls, and gets the whole result.
import type { Communicator, Span } from "@offramp/core-parallel";
import type { OldDecodingOps as DecodingOps, OldPackedMatrix as PackedMatrix } from "@offramp/kernels";
import { Scratch } from "./scratch.js";

/** `part` has some of the columns, and is given the inputs for those. */
export function summedOver(ranks: Communicator, part: PackedMatrix): PackedMatrix {
  return {
    ...part,
    project: (input, output, fusion) => {
      // The bias and the residual join one term of the sum.
      part.project(input, output, ranks.rank === 0 ? fusion : {});
      ranks.allReduce(output);
    },
  };
}

/** `part` has the rows of some tokens. `spans` are every rank's. */
export function vocabularyOver(
  ops: DecodingOps,
  ranks: Communicator,
  part: PackedMatrix,
  spans: readonly Span[],
  width: number,
): PackedMatrix {
  const { first, count } = spans[ranks.rank] as Span;
  const vocabulary = spans.reduce((sum, span) => sum + span.count, 0);
  const scratch = new Scratch(ops);
  return {
    ...part,
    lookUp: (ids, output) => {
      const isOwn = (id: number): boolean => id >= first && id < first + count;
      part.lookUp(
        ids.map((id) => (isOwn(id) ? id - first : 0)),
        output,
      );
      for (const [row, id] of ids.entries()) if (!isOwn(id)) output.fill(0, row * width, (row + 1) * width);
      ranks.allReduce(output);
    },
    project: (input, output, fusion) => {
      const starts = Array.from({ length: input.length / width }, (_, row) => row * vocabulary);
      const shares = spans.map((span) =>
        starts.map((at) => output.subarray(at + span.first, at + span.first + span.count)),
      );
      const own = scratch.take(starts.length * count);
      part.project(input, own, fusion);
      for (const [row, logits] of shares[ranks.rank]?.entries() ?? [])
        logits.set(own.subarray(row * count, (row + 1) * count));
      ranks.allGather(shares);
    },
  };
}
