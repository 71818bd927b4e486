// Pipeline schedules. Stages and micro-batches count from 0.

/** A backward pass takes about this many forward ones. */
const BACKWARD_RATIO = 2;

export interface PipelineStep {
  readonly kind: "forward" | "backward";
  readonly microBatch: number;
  /** Whether the next stage on its way wants the result. */
  readonly sends: boolean;
}

/** The result of a pass, on its way between two stages. */
export interface Transfer extends Omit<PipelineStep, "sends"> {
  readonly from: number;
  readonly to: number;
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

/** One forward pass and one backward in turn, after enough forward ones to keep the later stages busy. */
export function pipelineSchedule({ stages, routes, forwardOnly }: Pipeline, stage: number): PipelineStep[] {
  const all = routes.map((route, microBatch) => ({ ...route, microBatch }));
  type Routed = (typeof all)[number];
  const forward = ({ microBatch, turnsAt }: Routed): PipelineStep => ({
    kind: "forward",
    microBatch,
    sends: stage < turnsAt,
  });
  const backward = ({ microBatch, endsAt }: Routed): PipelineStep[] =>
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

/**
 * Every transfer, in the order in which its pass would end if the stages were equally fast. Stages that all send and
 * receive in this one order cannot deadlock, even if a send blocks until it is received.
 */
export function transfersOf(pipeline: Pipeline): Transfer[] {
  const stages = Array.from({ length: pipeline.stages }, (_, stage) => ({
    passes: pipelineSchedule(pipeline, stage),
    time: 0,
  }));
  const onward = ({ kind }: PipelineStep): number => (kind === "forward" ? 1 : -1);
  const nameOf = ({ kind, microBatch }: PipelineStep, to: number): string => `${kind} ${microBatch} ${to}`;
  // When each input reaches its stage. It is undefined until the pass that makes it has been timed.
  const arrivals: Map<string, number | undefined> = new Map();
  for (const [stage, { passes }] of stages.entries())
    for (const pass of passes) if (pass.sends) arrivals.set(nameOf(pass, stage + onward(pass)), undefined);

  const timed: { transfer: Transfer; time: number }[] = [];
  for (let moved = true; moved; ) {
    moved = false;
    for (const [from, stage] of stages.entries()) {
      const [pass] = stage.passes;
      const arrival = pass && (arrivals.has(nameOf(pass, from)) ? arrivals.get(nameOf(pass, from)) : 0);
      if (!pass || arrival === undefined) continue;
      const { kind, microBatch, sends } = stage.passes.shift() as PipelineStep;
      const to = from + onward(pass);
      stage.time = Math.max(stage.time, arrival) + (kind === "forward" ? 1 : BACKWARD_RATIO);
      moved = true;
      if (!sends) continue;
      arrivals.set(nameOf(pass, to), stage.time);
      timed.push({ transfer: { kind, microBatch, from, to }, time: stage.time });
    }
  }
  return timed.sort((one, other) => one.time - other.time).map(({ transfer }) => transfer);
}
