import { formatBytes, memoryLimit } from "@offramp/base";
import { ranksOnHost } from "@offramp/core-parallel";
import type { EarlyExitModel } from "@offramp/early-exit";
import type { Parameter } from "@offramp/transformer";
import { venueOf } from "../config/parallel.js";
import { floatsPerParameter, RUNTIME_BYTES } from "../memory.js";
import { microBatchSizeOf, type ShapedTuning } from "./resolve.js";
import { layOutTuning, residentWeights } from "./stages.js";

/** Sequences that go through the model together, while their states are made. */
export const SEQUENCES_AT_ONCE = 64;

/** The parameters that learn, and the higher of two peaks on the native backend: in making states, and on a rank in training. */
export function planTuningMemory(
  model: EarlyExitModel,
  config: ShapedTuning,
): { parameters: number; expectedBytes: number; hostBytes: number } {
  const { hidden, ffn, layers, kvHeads, headSize, vocabSize } = model.config;
  const { seqLength } = config.training;
  const sizeOf = (parameters: readonly Parameter[]): number => parameters.reduce((sum, { size }) => sum + size, 0);
  const { model: part, stages } = layOutTuning(model.config, config);
  const resident = Math.max(...stages.map((stage) => sizeOf(residentWeights(part, stage))));
  const learning = part.exitParameters.reduce(
    (sum, { size, role }) => sum + size * floatsPerParameter(role, config.optimizer.kind, config.parallel),
    0,
  );
  const activations = microBatchSizeOf(config) * seqLength * model.heads.length * (8 * hidden + 3 * ffn);
  // A run of logits, and a second copy of the output matrix while it loads.
  const scratch = (512 + hidden) * vocabSize;
  const training = 4 * (resident + learning + activations + scratch);

  const rows = SEQUENCES_AT_ONCE * seqLength;
  // A generator holds int8 weights, and fp16 keys and values.
  const source = config.data
    ? 8 * vocabSize * hidden
    : sizeOf(model.backbone.parameters) + 4 * rows * layers * kvHeads * headSize;
  const making = source + 4 * rows * hidden * (model.heads.length + 1);
  const expectedBytes = RUNTIME_BYTES + Math.max(training, making);
  const hostBytes = Math.max(expectedBytes, ranksOnHost(venueOf(config)) * (RUNTIME_BYTES + training));
  return { parameters: sizeOf(model.exitParameters), expectedBytes, hostBytes };
}

export function tuningMemoryProblem(hostBytes: number): string | undefined {
  if (hostBytes <= memoryLimit()) return undefined;
  return (
    `Tuning needs about ${formatBytes(hostBytes)} of memory, and this process may use ${formatBytes(memoryLimit())}. ` +
    "Lower --seq-length or --micro-batch-size, or use fewer or shallower --exits."
  );
}
