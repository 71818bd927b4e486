import { setImmediate } from "node:timers/promises";
import { InputError } from "@offramp/base";
import type { PackedModel, PackedScores } from "@offramp/early-exit";
import type { Calibration, Outcome } from "@offramp/report";
import { secondsSince } from "../costs.js";
import type { HeldOutSequence } from "../feeds/held-out.js";
import { lowestThreshold, outcomeAt, type Prediction, type Predictions } from "./thresholds.js";

const CURVE_INTERVALS = 50;
/** Are scored however little time there is. */
const LEAST_TOKENS = 256;
/** Besides the target, the disagreements at which speed is measured. */
const LANDMARK_SHARES: readonly number[] = [0.01, 0.05, 0.1, 0.2];

export interface Watching {
  readonly signal?: AbortSignal | undefined;
  /** Hears how much of the work is done, from 0 to 1. */
  readonly onProgress: (share: number) => void;
  /** About the longest time to take. */
  readonly seconds?: number | undefined;
}

/** The rows whose predictions count. */
function rowsOf({ tokens, promptLength = 1, sample }: HeldOutSequence): number[] {
  return [...tokens.keys()].filter((row) => (sample ? (sample.targets[row] as number) >= 0 : row >= promptLength - 1));
}

/** Every head's prediction at up to `maxTokens` positions, the drafter's included. */
async function predict(
  model: PackedModel,
  sequences: readonly HeldOutSequence[],
  maxTokens: number,
  { signal, onProgress, seconds = Number.POSITIVE_INFINITY }: Watching,
): Promise<Predictions> {
  const available = sequences.reduce((sum, sequence) => sum + rowsOf(sequence).length, 0);
  const wanted = Math.min(maxTokens, available);
  const predictions: Prediction[][] = [];
  const start = performance.now();
  for (const [done, sequence] of sequences.entries()) {
    const isLate = predictions.length >= LEAST_TOKENS && secondsSince(start) * (1 + 1 / done) > seconds;
    if (predictions.length >= wanted || isLate) break;
    signal?.throwIfAborted();
    const rows = rowsOf(sequence).slice(0, wanted - predictions.length);
    const inputs = sequence.tokens.subarray(0, (rows.at(-1) ?? 0) + 1);
    const scores = model.score(
      sequence.sample ?? { inputs, targets: inputs.map(() => -1), sequenceLength: inputs.length },
    );
    const full = scores.pop() as PackedScores;
    for (const row of rows) {
      predictions.push(
        scores.map(({ confidences, topTokens }, head) => ({
          head,
          confidence: confidences[row] as number,
          differs: topTokens[row] !== full.topTokens[row],
        })),
      );
    }
    await setImmediate();
    onProgress(predictions.length / wanted);
  }
  if (predictions.length > 0) return predictions;
  throw new InputError("There is no held-out text to calibrate the exits on. Give some with `valData`.");
}

/** Compares the exits with the full model, and finds the threshold that meets `target`. */
export async function calibrate(
  model: PackedModel,
  sequences: readonly HeldOutSequence[],
  target: Calibration["target"],
  watching: Watching,
): Promise<Omit<Calibration, "step">> {
  const all = await predict(model, sequences, target.tokens, watching);
  const heads = model.exits.map(({ layer, isDrafter }, head) => ({
    layer,
    drafter: isDrafter,
    agreement: all.filter((token) => !token[head]?.differs).length / all.length,
  }));
  const repliesOnly = sequences.some(({ promptLength }) => promptLength !== undefined);
  const found = { target, tokens: all.length, repliesOnly, weightType: model.weightType, heads };
  if (heads.every(({ drafter }) => drafter)) return { ...found, curve: [], landmarks: [] };

  const predictions = all.map((token) => token.filter(({ head }) => !heads[head]?.drafter));
  const at = (threshold: number): Outcome => outcomeAt(predictions, heads.length, threshold);
  const thresholds = [target.disagreement, ...LANDMARK_SHARES].map((share) => lowestThreshold(predictions, share));
  return {
    ...found,
    calibrated: at(thresholds[0] as number),
    curve: Array.from({ length: CURVE_INTERVALS + 1 }, (_, index) => at(index / CURVE_INTERVALS)),
    landmarks: [...new Set(thresholds)].sort((one, other) => other - one).map(at),
  };
}
