import { formatBytes, memoryLimit } from "@offramp/base";
import { ranksOnHost } from "@offramp/core-parallel";
import { EarlyExitModel } from "@offramp/early-exit";
import { type OptimizerConfig, stateNames, type Trainable } from "@offramp/optimizer";
import type { TransformerConfig } from "@offramp/transformer";
import { type ParallelConfig, usefulMicroBatchSize, venueOf, zeroStageOf } from "./config/parallel.js";
import type { CourseConfig } from "./config/resolve.js";

/** Node itself, the libraries, the tokenizer and the kernels' scratch memory. */
export const RUNTIME_BYTES = 250e6;
/** The loss works on this many rows of logits at a time. */
const LOGIT_ROWS = 512;

export interface MemoryPlan {
  readonly parameters: number;
  readonly microBatchSize: number;
  /** The largest that fits. */
  readonly largestMicroBatch: number;
  /** The peak that the native backend is expected to reach, on each rank. */
  readonly expectedBytes: number;
  /** The machine's memory, or the limit of its container or job. */
  readonly limitBytes: number;
  /** Those that share it. */
  readonly ranksHere: number;
  /** What would still lower the peak, as the command that is planned spells it. */
  readonly remedies: readonly string[];
}

/** The floats that a data rank keeps for each number of a parameter: weight, gradient and the optimizer's state. */
export function floatsPerParameter(
  role: Trainable["role"],
  kind: OptimizerConfig["kind"],
  parallel: ParallelConfig,
): number {
  const sharedFrom = (stage: number): number => (zeroStageOf(parallel) >= stage ? 1 / parallel.data : 1);
  return sharedFrom(3) + sharedFrom(2) + stateNames(kind, role).length * sharedFrom(1);
}

/** The floats that each token of a micro-batch holds at the start of the backward pass. */
function floatsPerToken(architecture: TransformerConfig, { training, exits }: CourseConfig): number {
  const { layers, hidden, heads, kvHeads, headSize, ffn, gated, queryKeyNorm } = architecture;
  // Query and key norms also keep the projection that they read.
  const beforeNorms = queryKeyNorm ? (heads + 2 * kvHeads) * headSize : 0;
  const inner = 2 * hidden + 2 * (heads + kvHeads) * headSize + beforeNorms + (gated ? 3 : 2) * ffn;
  const states = 2 * hidden;
  // One layer's worth more for the gradients in flight, and one for a head with layers or a recomputed layer.
  const extraLayers = exits.head === "mlp" || exits.head === "block" || training.recompute ? 2 : 1;
  return layers * (training.recompute ? states : states + inner) + extraLayers * (states + inner);
}

/** Counts without allocating. The micro-batch is the given one or, without one, the largest that pays and fits. */
export function planMemory(architecture: TransformerConfig, config: CourseConfig): MemoryPlan {
  const { parallel } = config;
  const { seqLength, batchSize } = config.training;
  // Layers are all alike, so two small models tell the size of one of any depth.
  const [one, two] = [1, 2].map((layers) => new EarlyExitModel({ ...architecture, layers }).parameters);
  const oneExit = new EarlyExitModel({ ...architecture, layers: 2 }, { ...config.exits, layers: [1] }).exitParameters;
  const total = (copies: (role: "matrix" | "table" | "vector") => number): number => {
    const [first = 0, second = 0, exit = 0] = [one, two, oneExit].map((parameters) =>
      parameters?.reduce((sum, { size, role }) => sum + size * copies(role), 0),
    );
    return first + (architecture.layers - 1) * (second - first) + config.exits.layers.length * exit;
  };
  // Weights, gradients and optimizer state; and two copies of the largest tensor while it is saved.
  const copies = (role: Trainable["role"]): number => floatsPerParameter(role, config.optimizer.kind, parallel);
  const table = architecture.vocabSize * architecture.hidden;
  // A stage may have a whole vocabulary matrix beside its share of the rest.
  const stageFloats = (total(copies) - table * copies("table")) / parallel.pipeline + table * copies("table");
  const stateFloats = stageFloats / parallel.tensor + 2 * table;
  // The inputs and targets of a whole step, and each head's losses.
  const batchNumbers = batchSize * seqLength * (3 + config.exits.layers.length);
  const bytesFor = (sequences: number): number => {
    const tokens = sequences * seqLength;
    const logits = Math.min(tokens, LOGIT_ROWS) * architecture.vocabSize;
    // The first stage holds its part of the layers for as many micro-batches as there are stages.
    const activations = (logits + tokens * floatsPerToken(architecture, config)) / parallel.tensor;
    return RUNTIME_BYTES + 4 * (stateFloats + batchNumbers + activations);
  };

  const limitBytes = memoryLimit();
  const share = Math.ceil(batchSize / parallel.data);
  const ranksHere = ranksOnHost(venueOf(config));
  let largestMicroBatch = share;
  while (largestMicroBatch > 1 && ranksHere * bytesFor(largestMicroBatch) > 0.75 * limitBytes)
    largestMicroBatch = Math.floor(0.95 * largestMicroBatch);
  const fitting = Math.min(largestMicroBatch, usefulMicroBatchSize(parallel, config.training));
  const microBatchSize = config.training.microBatchSize ?? Math.ceil(share / Math.ceil(share / fitting));
  return {
    parameters: total(() => 1),
    microBatchSize,
    largestMicroBatch,
    expectedBytes: bytesFor(microBatchSize),
    limitBytes,
    ranksHere,
    remedies: [
      ...(microBatchSize > 1 ? ["lower --micro-batch-size"] : []),
      // Only pretraining has presets, and chooses its model's size.
      "preset" in config ? "lower --layers, --hidden or --vocab-size" : "start from a smaller model",
      "lower --seq-length or --batch-size",
      ...(config.training.recompute ? [] : ["use --set training.recompute=true"]),
    ],
  };
}

/** Why the run cannot fit in memory, and what to do, if it cannot. */
export function memoryProblem({
  parameters,
  expectedBytes,
  limitBytes,
  ranksHere,
  remedies,
}: MemoryPlan): string | undefined {
  if (ranksHere * expectedBytes <= limitBytes) return undefined;
  return (
    `The model is too large for memory: training ${parameters.toLocaleString("en-US")} parameters needs about ` +
    `${formatBytes(ranksHere * expectedBytes)}, and this process may use ${formatBytes(limitBytes)}. You can ` +
    `${remedies.join("; ")}; or spread it over several machines.`
  );
}
