import { formatBytes, formatCount, memoryLimit } from "@offramp/base";
import { ranksOnHost } from "@offramp/core-parallel";
import { EarlyExitModel } from "@offramp/early-exit";
import { type OptimizerConfig, stateNames, type Trainable } from "@offramp/optimizer";
import { layerSpecAfter, type Parameter, type TransformerConfig } from "@offramp/transformer";
import { usefulMicroBatchSize, venueOf, zeroStageOf } from "./config/parallel.js";
import type { WholeConfig } from "./config/resolve.js";
import type { ParallelConfig } from "./config/schema.js";
import type { MemoryPlan } from "./run/recipe.js";
import type { ShapedTuning } from "./tuning/resolve.js";
import { SEQUENCES_AT_ONCE } from "./tuning/sequences.js";
import { layOutTuning, residentWeights } from "./tuning/stages.js";

/** Node itself, the libraries, the tokenizer and the kernels' scratch memory. */
const RUNTIME_BYTES = 250e6;
/** The loss works on this many rows of logits at a time. */
const LOGIT_ROWS = 512;

export interface WholeMemoryPlan extends MemoryPlan {
  /** The largest that fits. */
  readonly largestMicroBatch: number;
}

/** The floats that a data rank keeps for each number of a parameter: weight, gradient and the optimizer's state. */
function floatsPerParameter(role: Trainable["role"], kind: OptimizerConfig["kind"], parallel: ParallelConfig): number {
  const sharedFrom = (stage: number): number => (zeroStageOf(parallel) >= stage ? 1 / parallel.data : 1);
  return sharedFrom(3) + sharedFrom(2) + stateNames(kind, role).length * sharedFrom(1);
}

/** The floats that each token of a micro-batch holds at the start of the backward pass. */
function floatsPerToken(architecture: TransformerConfig, { training, exits }: WholeConfig): number {
  const { layers, hidden, layerSpecs } = architecture;
  const inners = layerSpecs.map(({ mixer, mlp, norms }) => {
    const { heads, kvHeads, headSize } = mixer.heads;
    // Query and key norms also keep the projection that they read.
    const beforeNorms = mixer.queryKeyNorm ? (heads + 2 * kvHeads) * headSize : 0;
    const normed = (norms === "both" ? 4 : 2) * hidden;
    return normed + 2 * (heads + kvHeads) * headSize + beforeNorms + (mlp.activation.gated ? 3 : 2) * mlp.width;
  });
  const inner = Math.max(...inners);
  const states = 2 * hidden;
  // One layer's worth more for the gradients in flight, and one for a head with layers or a recomputed layer.
  const extraLayers = exits.head === "mlp" || exits.head === "block" || training.recompute ? 2 : 1;
  return layers * (training.recompute ? states : states + inner) + extraLayers * (states + inner);
}

/** Counts without allocating. The micro-batch is the given one or, without one, the largest that pays and fits. */
export function planMemory(architecture: TransformerConfig, config: WholeConfig): WholeMemoryPlan {
  const { parallel } = config;
  const { seqLength: sequenceLength, batchSize } = config.training;
  // Layers are all of one size, so two small models tell the size of one of any depth.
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
  const batchNumbers = batchSize * sequenceLength * (3 + config.exits.layers.length);
  const bytesFor = (sequences: number): number => {
    const tokens = sequences * sequenceLength;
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
  const [parameters, expectedBytes] = [total(() => 1), bytesFor(microBatchSize)];
  const remedies = [
    ...(microBatchSize > 1 ? ["lower `training.microBatchSize`"] : []),
    // Only pretraining has presets, and chooses its model's size.
    "preset" in config ? "lower `model.layers`, `model.hidden` or `model.vocabSize`" : "start from a smaller model",
    "lower `training.seqLength` or `training.batchSize`",
    ...(config.training.recompute ? [] : ["set `training.recompute` to true"]),
  ];
  const excess =
    `The model is too large for memory: training ${formatCount(parameters)} parameters needs about ` +
    `${formatBytes(ranksHere * expectedBytes)}, and this process may use ${formatBytes(limitBytes)}. You can ` +
    `${remedies.join("; ")}; or spread it over several machines.`;
  const problem = ranksHere * expectedBytes > limitBytes ? excess : undefined;
  return { parameters, microBatchSize, largestMicroBatch, expectedBytes, problem };
}

/** The higher of two peaks: in making states, and on a rank in training. */
export function planTuningMemory(model: EarlyExitModel, config: ShapedTuning): MemoryPlan {
  const { hidden, layers, vocabSize } = model.config;
  const { mixer, mlp } = layerSpecAfter(model.config, 0);
  const { seqLength: sequenceLength, microBatchSize = usefulMicroBatchSize(config.parallel, config.training) } =
    config.training;
  const sizeOf = (parameters: readonly Parameter[]): number => parameters.reduce((sum, { size }) => sum + size, 0);
  const { model: part, stages } = layOutTuning(model.config, config);
  const resident = Math.max(...stages.map((stage) => sizeOf(residentWeights(part, stage))));
  const learning = part.exitParameters.reduce(
    (sum, { size, role }) => sum + size * floatsPerParameter(role, config.optimizer.kind, config.parallel),
    0,
  );
  const activations = microBatchSize * sequenceLength * model.heads.length * (8 * hidden + 3 * mlp.width);
  // A run of logits, and a second copy of the output matrix while it loads.
  const scratch = (512 + hidden) * vocabSize;
  const training = 4 * (resident + learning + activations + scratch);

  const rows = SEQUENCES_AT_ONCE * sequenceLength;
  // A generator holds int8 weights, and fp16 keys and values.
  const source = config.data
    ? 8 * vocabSize * hidden
    : sizeOf(model.backbone.parameters) + 4 * rows * layers * mixer.heads.kvHeads * mixer.heads.headSize;
  const making = source + 4 * rows * hidden * (model.heads.length + 1);
  const expectedBytes = RUNTIME_BYTES + Math.max(training, making);
  const hostBytes = Math.max(expectedBytes, ranksOnHost(venueOf(config)) * (RUNTIME_BYTES + training));
  const excess =
    `Tuning needs about ${formatBytes(hostBytes)} of memory, and this process may use ${formatBytes(memoryLimit())}. ` +
    "Lower `training.seqLength` or `training.microBatchSize`, or use fewer or shallower `exits.layers`.";
  const problem = hostBytes > memoryLimit() ? excess : undefined;
  return { parameters: sizeOf(model.exitParameters), microBatchSize, expectedBytes, problem };
}
