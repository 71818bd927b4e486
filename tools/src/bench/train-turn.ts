import type { TrainRecord } from "@offramp/trainer";
import type { Counts } from "./counts.js";

/** What a training contender prints after running the number of steps that it was sent. */
export interface Turn {
  /** Of each step. */
  readonly seconds: number[];
  /** Of the last. */
  readonly loss?: number;
  /** Of the GPU if it runs on one, and otherwise of the process. */
  readonly peakMemoryBytes: number;
  readonly parameters: number;
  readonly detail: string;
  /** Seconds in each phase, summed over the turn's steps. Only ours report it. */
  readonly time?: Record<string, number>;
  /** Of our last step, if it ran on several. */
  readonly ranks?: TrainRecord["ranks"];
  /** Of our last step, on the torch backend. */
  readonly counts?: Counts | undefined;
  /** The rate of a large matrix product, from a peer that was asked for it. */
  readonly peakFlops?: number;
}
