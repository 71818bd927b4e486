import { setImmediate } from "node:timers/promises";
import { evenSpans, fillingRoutes, pipelineSchedule, type Route, type Span, wholeRoutes } from "@offramp/core-parallel";
import type { Backward, TokenBatch } from "@offramp/early-exit";
import type { Tensor } from "@offramp/kernels";
import { consume } from "@offramp/transformer";
import type { TrainRecord } from "../records/metrics.js";
import type { RankTimeline } from "../records/timeline.js";
import { microBatchSpans, runnable, scoredTokensIn, sliceBatch } from "./micro-batches.js";
import { Stopwatch } from "./stopwatch.js";
import type { Trainee } from "./trainee.js";

export interface StepOutcome {
  readonly record: TrainRecord;
  /** By rank, if there are several. */
  readonly timelines: readonly RankTimeline[] | undefined;
}

/** One head's losses on one micro-batch. They stay on the device until the step is over. */
interface RowLosses {
  readonly layer: number;
  readonly losses: Tensor;
  readonly scoredTokens: number;
}

function routesOf({ optimizer: { mesh }, fillsBubbles }: Trainee, microBatches: number): Route[] {
  const stages = mesh.pipeline.size;
  const { warmUp, coolDown } = fillsBubbles ? fillingRoutes(stages, fillsBubbles) : { warmUp: [], coolDown: [] };
  return [...warmUp, ...wholeRoutes(stages, microBatches - warmUp.length - coolDown.length), ...coolDown];
}

/** Runs this stage's forward and backward passes. `stageFactor` is what its gradients then need multiplying by. */
async function runPasses(
  trainee: Trainee,
  step: number,
  batch: TokenBatch,
  stopwatch: Stopwatch,
  lossScale: number,
): Promise<{ rowLosses: RowLosses[]; stageFactor: number }> {
  const { ops, model, objective, optimizer } = trainee;
  const { data, tensor, pipeline } = optimizer.mesh;
  const stage = pipeline.rank;
  const spans = microBatchSpans(batch.inputs.length / batch.sequenceLength, data.size, trainee.microBatchSize);
  const own = spans[data.rank] as Span[];
  const routes = routesOf(trainee, own.length);
  const spansEndingBy = (last: number): Span[] =>
    spans.flatMap((ofRank) =>
      ofRank.filter((_, at) => (routes[at] as Route).turnsAt >= stage && (routes[at] as Route).endsAt <= last),
    );
  const tokensEndingBy = (last: number): number =>
    spansEndingBy(last).reduce((sum, span) => sum + scoredTokensIn(sliceBatch(batch, span)), 0);
  // A loss is divided by the tokens whose gradient gets all the way back from here. Without filling, that is all.
  const stepTokens = tokensEndingBy(0);
  const stepSequences = spansEndingBy(0).reduce((sum, { count }) => sum + count, 0);
  const shapeOf = (microBatch: number): number[] => {
    const rows = runnable(own[microBatch] as Span).count * batch.sequenceLength;
    return [trainee.splitsRows ? (evenSpans(rows, tensor.size)[tensor.rank] as Span).count : rows, model.config.hidden];
  };

  const arrived: Map<string, Tensor> = new Map();
  const open: Map<number, Backward> = new Map();
  const rowLosses: RowLosses[] = [];
  const schedule = pipelineSchedule({ stages: pipeline.size, routes, forwardOnly: trainee.base !== undefined }, stage);
  for (const { kind, microBatch, receives, sends } of schedule) {
    // A step can take minutes, and signal handlers run only when the event loop turns.
    if (kind === "forward" && microBatch > 0) await setImmediate();
    const onward = kind === "forward" ? 1 : -1;
    for (const coming of receives)
      arrived.set(
        `${kind} ${coming}`,
        ops.build(shapeOf(coming), (values) => pipeline.receive(values, stage - onward)),
      );
    const input = arrived.get(`${kind} ${microBatch}`);
    const handover = {
      receive: input && ((): Tensor => input),
      send: sends ? (output: Tensor): void => pipeline.send(ops.view(output), stage + onward) : undefined,
    };
    const span = own[microBatch] as Span;
    stopwatch.time(kind, microBatch, () => {
      if (kind === "forward") {
        const position = {
          ...{ step, stepTokens, stepSequences, stepTargets: batch.targets, firstSequence: runnable(span).first },
          lossScale: span.count === 0 ? 0 : lossScale,
          passesThrough: stage < (routes[microBatch] as Route).endsAt,
        };
        open.set(microBatch, objective.forward(ops, sliceBatch(batch, runnable(span)), position, handover));
        return;
      }
      for (const [layer, losses] of (open.get(microBatch) as Backward)(handover)) {
        if (span.count === 0 || tensor.rank > 0) losses.dispose();
        else rowLosses.push({ layer, losses, scoredTokens: scoredTokensIn(sliceBatch(batch, span)) });
      }
      open.delete(microBatch);
    });
  }
  pipeline.flush();
  return { rowLosses, stageFactor: Math.max(1, stepTokens) / Math.max(1, tokensEndingBy(stage)) };
}

/** Over all ranks, by layer, of the heads that were trained. It consumes the losses. */
function meanLosses({ ops, model, optimizer }: Trainee, rowLosses: readonly RowLosses[]): Record<number, number> {
  const layers = model.heads.map(({ layer }) => layer);
  const own = layers.flatMap((layer) => {
    const parts = rowLosses.filter((part) => part.layer === layer);
    const sums = parts.map(({ losses }) =>
      consume(losses, () => ops.read(losses)).reduce((sum, loss) => sum + loss, 0),
    );
    const total = (numbers: number[]): number => numbers.reduce((sum, number) => sum + number, 0);
    return [parts.length, total(sums), total(parts.map(({ scoredTokens }) => scoredTokens))];
  });
  const totals = optimizer.mesh.world.totals(Float64Array.from(own));
  return Object.fromEntries(
    layers.flatMap((layer, at) => {
      const [parts, sum = 0, tokens = 0] = totals.subarray(3 * at);
      return parts ? [[layer, sum / Math.max(1, tokens)]] : [];
    }),
  );
}

function normsByName({ optimizer }: Trainee, gradientNorms: Float32Array): TrainRecord["parameterNorms"] {
  const weightNorms = optimizer.weightNorms();
  return Object.fromEntries(
    optimizer.parameters.map(({ name }, at) => [
      name,
      { weight: weightNorms[at] as number, gradient: gradientNorms[at] as number },
    ]),
  );
}

function lossesOf(trainee: Trainee, rowLosses: readonly RowLosses[]): Pick<TrainRecord, "loss" | "exitLoss"> {
  const { [trainee.model.config.layers]: finalLoss, ...exitLoss } = meanLosses(trainee, rowLosses);
  const exitLosses = Object.values(exitLoss);
  return { loss: finalLoss ?? exitLosses.reduce((sum, one) => sum + one, 0) / exitLosses.length, exitLoss };
}

/** The loss that `trainStep` would record. A loss scale of 0 leaves the gradients at zero, and there is no update. */
export async function lossOfStep(trainee: Trainee, step: number, batch: TokenBatch): Promise<number> {
  const { rowLosses } = await runPasses(trainee, step, batch, new Stopwatch(trainee.optimizer.mesh), 0);
  return lossesOf(trainee, rowLosses).loss;
}

/** One optimizer step, which counts from 1. Every rank gets the step's whole batch. */
export async function trainStep(trainee: Trainee, step: number, batch: TokenBatch): Promise<StepOutcome> {
  const { optimizer } = trainee;
  const stopwatch = new Stopwatch(optimizer.mesh);
  const lossScale = optimizer.lossScale?.state.scale;
  const { rowLosses, stageFactor } = await runPasses(trainee, step, batch, stopwatch, lossScale ?? 1);
  const update = stopwatch.time("optimizer", undefined, () => optimizer.step(step, stageFactor));

  const losses = lossesOf(trainee, rowLosses);
  const parameterNorms = trainee.parameterNorms ? normsByName(trainee, update.gradientNorms) : undefined;
  const { timelines, ...measured } = stopwatch.finish(optimizer.bytes);
  const record: TrainRecord = {
    type: "train",
    step,
    ...losses,
    gradNorm: update.gradientNorm,
    lr: update.learningRate,
    tokens: batch.inputs.length,
    ...measured,
    ...(lossScale && { lossScale, skipped: !update.applied }),
    parameterNorms,
  };
  return { record, timelines };
}
