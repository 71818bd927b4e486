// The exit rule, replayed on held-out prompts at each threshold.
import { confidencesBelowTop, outputsOf, type Probe, type PromptTask, softmax } from "@offramp/early-exit";
import type { PromptOutcome } from "@offramp/report";
import type { Reading } from "./answerer.js";
import { indexOfBest } from "./fit.js";

/** No exit reaches the first. The rest fall from 0.99999 to 0.12, in even steps of their log-odds. */
const THRESHOLDS = [1.01, ...Array.from({ length: 281 }, (_, at) => 1 / (1 + Math.exp(at / 20 - 12)))];

export const usualDisagreement = ({ kind }: Pick<PromptTask, "kind">): number => (kind === "reranker" ? 0.05 : 0.02);

/** With fewer held-out prompts, not even a perfect score shows that so few answers will differ. */
export const leastHeldOut = (disagreement: number): number => Math.ceil(1 / disagreement - 1 - 1e-9);

export interface HeldOut {
  /** A reranker's are best first. */
  readonly readings: readonly Reading[];
  /** The right answer's place among the choices. */
  readonly label: number | undefined;
}

/** One case at one threshold. */
interface Replay {
  /** For each reading, the place of the probe that answers it, or -1. */
  readonly exits: readonly number[];
  /** From 0 to 1. */
  readonly loss: number;
  readonly isRight?: boolean;
}

function choiceReplays(probes: readonly Probe[], { readings, label }: HeldOut): Replay[] {
  const { outputs, features } = readings[0] as Reading;
  const guesses = probes.map((probe, at) => softmax(outputsOf(probe, features[at] as Float32Array), probe.scale));
  return THRESHOLDS.map((threshold) => {
    const exit = guesses.findIndex((guess) => Math.max(...guess) >= threshold);
    const answer = indexOfBest(guesses[exit] ?? outputs);
    return { exits: [exit], loss: Number(answer !== indexOfBest(outputs)), isRight: answer === label };
  });
}

/** A document among the full model's best is lost if it leaves at any exit, and is otherwise sure to keep a place. */
function rankingReplays(probes: readonly Probe[], { readings }: HeldOut, top: number): Replay[] {
  const estimates = probes.map((probe, at) =>
    readings.flatMap(({ features }) => outputsOf(probe, features[at] as Float32Array)),
  );
  return THRESHOLDS.map((threshold) => {
    const exits = readings.map(() => -1);
    for (const [at, probe] of probes.entries()) {
      const staying = [...exits.keys()].filter((index) => exits[index] === -1);
      const own = staying.map((index) => estimates[at]?.[index] as number);
      for (const [place, confidence] of confidencesBelowTop(probe, own, top).entries())
        if (confidence >= threshold) exits[staying[place] as number] = at;
    }
    return { exits, loss: exits.slice(0, top).filter((exit) => exit >= 0).length / top };
  });
}

/** By falling threshold, for a model of `depth` layers. */
export function curveOf(
  task: PromptTask,
  probes: readonly Probe[],
  depth: number,
  heldOut: readonly HeldOut[],
): PromptOutcome[] {
  const all = heldOut.map((one) =>
    task.kind === "reranker" ? rankingReplays(probes, one, task.top) : choiceReplays(probes, one),
  );
  const lengths = heldOut.flatMap(({ readings }) => readings.map(({ length }) => length));
  const work = (exits: readonly number[]): number =>
    lengths.reduce((sum, length, at) => sum + length * (probes[exits[at] as number]?.layer ?? depth), 0);
  const isLabelled = heldOut.every(({ label }) => label !== undefined);
  return THRESHOLDS.map((threshold, at) => {
    const replays = all.map((own) => own[at] as Replay);
    const mean = (of: (replay: Replay) => number): number =>
      replays.reduce((sum, replay) => sum + of(replay), 0) / replays.length;
    const exits = replays.flatMap((replay) => replay.exits);
    return {
      threshold,
      disagreement: mean(({ loss }) => loss),
      accuracy: isLabelled ? mean(({ isRight }) => Number(isRight)) : undefined,
      speedUp: work([]) / work(exits),
      answered: probes.map((_, place) => exits.filter((exit) => exit === place).length / exits.length),
    };
  });
}

/**
 * The lowest threshold down to which the `count` held-out cases stay within `disagreement`, even with one more that is
 * wholly wrong. That is conformal risk control, which bounds the expected disagreement on new cases of the same kind.
 */
export function calibratedOn(curve: readonly PromptOutcome[], count: number, disagreement: number): PromptOutcome {
  const failing = curve.findIndex((outcome) => outcome.disagreement * count + 1 > disagreement * (count + 1) + 1e-9);
  return curve.at(failing < 0 ? -1 : Math.max(0, failing - 1)) as PromptOutcome;
}
