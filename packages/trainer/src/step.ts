import { setImmediate } from "node:timers/promises";
import type { EarlyExitModel, Objective, TokenBatch } from "@offramp/early-exit";
import type { Ops, Tensor } from "@offramp/kernels";
import type { Optimizer } from "@offramp/optimizer";
import { consume } from "@offramp/transformer";
import type { TrainRecord } from "./records/metrics.js";

export interface StepParts {
  readonly ops: Ops;
  readonly model: EarlyExitModel;
  readonly objective: Pick<Objective, "forward">;
  readonly optimizer: Optimizer;
  /** All the sequences of a step, which counts from 1. */
  batchAt(step: number): TokenBatch;
  readonly microBatchSize: number;
  readonly parameterNorms: boolean;
}

function normsByName({ ops, optimizer }: StepParts, gradientNorms: Float32Array): TrainRecord["parameterNorms"] {
  const squares = consume(ops.sumsOfSquares(optimizer.parameters.map(({ value }) => value)), (sums) => ops.read(sums));
  return Object.fromEntries(
    optimizer.parameters.map(({ name }, index) => [
      name,
      { weight: Math.sqrt(squares[index] as number), gradient: gradientNorms[index] as number },
    ]),
  );
}

/** One optimizer step. Losses stay on the device until it is over. */
export async function trainStep(parts: StepParts, step: number): Promise<TrainRecord> {
  const { ops, model, objective, optimizer, microBatchSize } = parts;
  const start = performance.now();
  const time = { data: 0, forward: 0, backward: 0, optimizer: 0 };
  const timed = <Result>(phase: keyof typeof time, work: () => Result): Result => {
    const before = performance.now();
    const result = work();
    time[phase] += (performance.now() - before) / 1000;
    return result;
  };

  const { inputs, targets, sequenceLength } = timed("data", () => parts.batchAt(step));
  const stepTokens = targets.reduce((count, target) => count + (target >= 0 ? 1 : 0), 0);
  const rowLosses: [layer: number, losses: Tensor][] = [];
  for (let firstSequence = 0; firstSequence * sequenceLength < inputs.length; firstSequence += microBatchSize) {
    // A step can take minutes, and signal handlers run only when the event loop turns.
    if (firstSequence > 0) await setImmediate();
    const rows = [firstSequence * sequenceLength, (firstSequence + microBatchSize) * sequenceLength] as const;
    const microBatch = { inputs: inputs.subarray(...rows), targets: targets.subarray(...rows), sequenceLength };
    const backward = timed("forward", () => objective.forward(ops, microBatch, { step, firstSequence, stepTokens }));
    rowLosses.push(...timed("backward", backward));
  }
  const update = timed("optimizer", () => optimizer.step(step));

  const meanLosses: Record<number, number> = {};
  for (const [layer, losses] of rowLosses) {
    const sum = consume(losses, () => ops.read(losses)).reduce((total, loss) => total + loss, 0);
    meanLosses[layer] = (meanLosses[layer] ?? 0) + sum / Math.max(1, stepTokens);
  }
  const { [model.config.layers]: finalLoss, ...exitLoss } = meanLosses;
  const exitLosses = Object.values(exitLoss);
  const loss = finalLoss ?? exitLosses.reduce((sum, one) => sum + one, 0) / exitLosses.length;
  const parameterNorms = parts.parameterNorms ? normsByName(parts, update.gradientNorms) : undefined;
  return {
    type: "train",
    step,
    loss,
    exitLoss,
    gradNorm: update.gradientNorm,
    lr: update.learningRate,
    tokens: inputs.length,
    seconds: (performance.now() - start) / 1000,
    time,
    peakMemoryBytes: process.resourceUsage().maxRSS * 1024,
    parameterNorms,
  };
}
