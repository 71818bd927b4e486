// Pipeline schedules. Stages and micro-batches count from 0.

/** A backward pass takes about this many forward ones. */
const BACKWARD_RATIO = 2;

export interface PipelineStep {
  readonly kind: "forward" | "backward";
  readonly microBatch: number;
  /**
   * The micro-batches whose state, or gradient, to take from the neighbour first, in the order that it sends them. Some
   * may be for later steps, and this step's own may have come earlier or not come at all.
   */
  readonly receives: readonly number[];
  /** Whether the other neighbour wants the result. */
  readonly sends: boolean;
}

/** How far a micro-batch travels. */
export interface Route {
  /** The last stage that runs it forward. */
  readonly turnsAt: number;
  /** The last stage that runs it backward. */
  readonly endsAt: number;
}

export interface Pipeline {
  readonly stages: number;
  /** For each micro-batch. Those that turn early come first, and those that end early last. */
  readonly routes: readonly Route[];
  /** No gradient crosses a stage, as when the backbone is frozen, so each backward pass follows its forward one at once. */
  readonly forwardOnly?: boolean;
}

export function wholeRoutes(stages: number, microBatches: number): Route[] {
  return Array.from({ length: microBatches }, () => ({ turnsAt: stages - 1, endsAt: 0 }));
}

/**
 * The partial passes that fit in the idle time of 1F1B. Those that fill the warm-up turn at an early exit, and those
 * that fill the cool-down train only the last stages. No stage is reached by both kinds, which lets two factors, one on
 * a stage's losses and one on its gradient, make the estimate unbiased.
 */
export function fillingRoutes(stages: number, exitStages: readonly number[]): { warmUp: Route[]; coolDown: Route[] } {
  const fitting = (waits: number): number => Math.floor((waits * BACKWARD_RATIO) / (1 + BACKWARD_RATIO));
  const most = fitting(stages - 1);
  const extras = Array.from({ length: most }, (_, extra) => extra);
  return {
    warmUp: extras.flatMap((extra) => {
      const reachable = exitStages.filter((stage) => stage < most - extra);
      return reachable.length > 0 ? [{ turnsAt: Math.max(...reachable), endsAt: 0 }] : [];
    }),
    coolDown: extras.map((extra) => {
      let endsAt = most;
      while (fitting(endsAt) <= extra) endsAt++;
      return { turnsAt: stages - 1, endsAt };
    }),
  };
}

type Pass = Omit<PipelineStep, "receives">;

function passesOf({ stages, routes, forwardOnly }: Pipeline, stage: number): Pass[] {
  const all = routes.map((route, microBatch) => ({ ...route, microBatch }));
  type Routed = (typeof all)[number];
  const forward = ({ microBatch, turnsAt }: Routed): Pass => ({ kind: "forward", microBatch, sends: stage < turnsAt });
  const backward = ({ microBatch, endsAt }: Routed): Pass[] =>
    stage < endsAt ? [] : [{ kind: "backward", microBatch, sends: stage > endsAt && !forwardOnly }];
  const through = all.filter(({ turnsAt }) => turnsAt === stages - 1);
  const turning = all.filter(({ turnsAt }) => turnsAt < stages - 1 && stage <= turnsAt);
  const open = forwardOnly ? 1 : stages - stage;
  return [
    ...through.slice(0, open).map(forward),
    ...turning.map(forward),
    ...turning.toReversed().flatMap(backward),
    ...through.flatMap((oldest, at) => [...backward(oldest), ...through.slice(at + open, at + open + 1).map(forward)]),
  ];
}

/** One forward pass and one backward in turn, after enough forward ones to keep the later stages busy. */
export function pipelineSchedule(pipeline: Pipeline, stage: number): PipelineStep[] {
  const sentBy = (neighbour: number, kind: Pass["kind"]): number[] =>
    neighbour < 0 || neighbour >= pipeline.stages
      ? []
      : passesOf(pipeline, neighbour).flatMap((pass) => (pass.kind === kind && pass.sends ? [pass.microBatch] : []));
  const coming = { forward: sentBy(stage - 1, "forward"), backward: sentBy(stage + 1, "backward") };
  return passesOf(pipeline, stage).map((pass) => {
    const queue = coming[pass.kind];
    return { ...pass, receives: queue.splice(0, queue.indexOf(pass.microBatch) + 1) };
  });
}
