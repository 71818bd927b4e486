import type { TrainRecord } from "@offramp/trainer";

/** What a training contender prints after running the number of steps that it was sent. */
export interface Turn {
  /** Of each step. */
  readonly seconds: number[];
  readonly peakMemoryBytes: number;
  readonly parameters: number;
  readonly detail: string;
  /** Seconds in each phase, summed over the turn's steps. Only ours report it. */
  readonly time?: Record<string, number>;
  /** Of our last step, if it ran on several. */
  readonly ranks?: TrainRecord["ranks"];
}
