import type { Span } from "@offramp/core-parallel";
import type { HeadScores } from "@offramp/early-exit";
import type { Tensor } from "@offramp/kernels";
import { microBatchSpans, runnable, sliceBatch } from "./micro-batches.js";
import type { HeldOutBatch, Shard } from "./shard.js";

/** Every head's scores for every row. Each rank gets the whole batch, and each row is scored on one data rank. */
export function scoreBatch({ ops, model, objective, optimizer }: Shard, batch: HeldOutBatch): HeadScores[] {
  const { world, data, tensor, pipeline } = optimizer.mesh;
  const { sequenceLength, firstSequence = 0 } = batch;
  const [rows, stage] = [batch.inputs.length, pipeline.rank];
  const sequences = rows / sequenceLength;
  // Zeros wherever another rank has the score, so that a sum joins them. Ids are exact as floats.
  const scores = new Map(
    model.heads.map(({ layer }) => [layer, [new Float32Array(rows), new Float32Array(rows)] as const]),
  );
  const neighbours = pipeline.tensors(ops);
  const size = Math.ceil(sequences / data.size / pipeline.size);
  for (const span of microBatchSpans(sequences, data.size, size)[data.rank] as Span[]) {
    const { first, count } = runnable(span);
    const shape = [count * sequenceLength, model.config.hidden];
    const handover = {
      receive: stage > 0 ? (): Tensor => neighbours.receive(shape, stage - 1)() : undefined,
      send: stage < pipeline.size - 1 ? (state: Tensor): void => neighbours.send(state, stage + 1) : undefined,
    };
    const part = { ...sliceBatch(batch, { first, count }), firstSequence: firstSequence + first };
    for (const { layer, losses, topTokens } of objective.score(ops, part, handover)) {
      if (span.count === 0 || tensor.rank > 0) continue;
      scores.get(layer)?.[0].set(losses, first * sequenceLength);
      scores.get(layer)?.[1].set(topTokens, first * sequenceLength);
    }
  }
  world.allReduce([...scores.values()].flat());
  return [...scores].map(([layer, [losses, topTokens]]) => ({ layer, losses, topTokens: Int32Array.from(topTokens) }));
}
