import type { Communicator } from "@offramp/core-parallel";
import type { ExitLayout, Stage } from "@offramp/early-exit";
import type { OldDecodingOps as DecodingOps } from "@offramp/kernels";
import { type DecodingPass, Scratch } from "@offramp/transformer";
import type { DecodingHead, DecodingModel } from "../model.js";
import type { Order } from "./orders.js";
import type { StageWorker } from "./stage-worker.js";

/** Rows whose logits travel at once. */
const LOGIT_ROWS = 32;

export type HeadFacts = Omit<DecodingHead, "features" | "forLogits" | "forReducedLogits">;

/** What one stage holds. */
export interface StageFacts extends Pick<Stage, "from" | "to"> {
  readonly sublayers: DecodingModel["backbone"]["sublayers"];
  readonly heads: readonly HeadFacts[];
}

/** Rank 0's end of the pipeline. */
class Dispatcher {
  cacheBlocks: number = 0;
  /** Passes that were sent on, and that the last stage has not answered yet. */
  #pending: number = 0;

  constructor(
    private readonly pipeline: Communicator,
    private readonly worker: StageWorker,
  ) {}

  tell(order: Order, firstStage: number, lastStage: number): Float32Array {
    this.pipeline.progress();
    return this.worker.lead({ order, firstStage, lastStage, cacheBlocks: this.cacheBlocks });
  }

  /** Fills `answer`, and gives it back. */
  ask(order: Order, firstStage: number, lastStage: number, answer: Float32Array): Float32Array {
    const own = this.tell(order, firstStage, lastStage);
    if (lastStage === this.pipeline.size - 1) this.#awaitPending(0);
    if (lastStage === 0) answer.set(own);
    else this.pipeline.receive(answer, lastStage);
    return answer;
  }

  sendOn(order: Order, firstStage: number, mostPending: number): void {
    this.tell(order, firstStage, this.pipeline.size - 1);
    this.#pending++;
    this.#awaitPending(mostPending);
  }

  #awaitPending(most: number): void {
    for (; this.#pending > most; this.#pending--) this.pipeline.receive(new Uint8Array(1), this.pipeline.size - 1);
  }
}

/** Stands in, on rank 0, for a model whose parts the ranks hold. */
export function spreadModel(
  ops: DecodingOps,
  layout: ExitLayout,
  pipeline: Communicator,
  worker: StageWorker,
  stages: readonly StageFacts[],
): DecodingModel {
  const own = worker.packed.backbone;
  const { config } = own;
  const dispatcher = new Dispatcher(pipeline, worker);
  const [states, features, logits] = [new Scratch(ops), new Scratch(ops), new Scratch(ops)];

  const headOn = (stage: number, facts: HeadFacts): DecodingHead => {
    const project =
      (kind: "logits" | "reducedLogits", width: number): DecodingHead["forLogits"] =>
      (all, use) => {
        const step = LOGIT_ROWS * config.hidden;
        for (let at = 0; at < all.length; at += step) {
          const some = all.subarray(at, at + step);
          const rows = some.length / config.hidden;
          const answer = dispatcher.ask(
            { kind, head: facts.layer, features: some },
            stage,
            stage,
            logits.take(rows * width),
          );
          for (let row = 0; row < rows; row++)
            use(answer.subarray(row * width, (row + 1) * width), at / config.hidden + row);
        }
      };
    return {
      ...facts,
      features: ({ segments }, state, previous) =>
        dispatcher.ask(
          { kind: "features", head: facts.layer, segments, state, previous },
          stage,
          stage,
          features.take(state.length),
        ),
      forLogits: project("logits", config.vocabSize),
      forReducedLogits: project("reducedLogits", facts.vocabulary?.length ?? config.vocabSize),
    };
  };
  const heads = stages.flatMap((stage, at) => stage.heads.map((facts) => headOn(at, facts)));
  const head = heads.at(-1) as DecodingHead;

  const sendOn: DecodingModel["sendOn"] = ({ segments }, state, from, seeing, mostPending) => {
    const order = {
      kind: "run",
      segments,
      state,
      from,
      to: head.depth,
      filling: seeing.map(({ layer }) => layer),
    } as const;
    dispatcher.sendOn(
      order,
      stages.findIndex(({ to }) => to >= from),
      mostPending,
    );
  };
  return {
    ...{ ops, layout, config, head, exits: heads.slice(0, -1), isSpread: true },
    ...(pipeline.size > 1 && { sendOn }),
    backbone: {
      sublayers: stages.flatMap(({ sublayers }) => sublayers),
      passOver: (cache, segments): DecodingPass => {
        dispatcher.cacheBlocks = cache.blocks;
        return own.passOver(cache, segments);
      },
      embed: ({ positions, secondPositions }, ids) =>
        dispatcher.ask(
          { kind: "embed", positions, secondPositions, ids },
          0,
          0,
          states.take(ids.length * config.hidden),
        ),
      run: ({ segments }, state, from, to) => {
        const [first, last] = [
          stages.findIndex((stage) => stage.to > from),
          stages.findIndex((stage) => stage.to >= to),
        ];
        if (from < to) dispatcher.ask({ kind: "run", segments, state, from, to }, first, last, state);
      },
      copyCached: (_, blocks, from, to) =>
        void dispatcher.tell({ kind: "copy", blocks, from, to }, 0, stages.length - 1),
    },
  };
}
