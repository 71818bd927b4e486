// What a thread or an MPI process runs, as one rank of a generator. Rank 0 runs the engine.

import { InputError, threadsOfRank } from "@offramp/base";
import { Mesh, type Port, type RankContext } from "@offramp/core-parallel";
import { EarlyExitModel, multiplicationsOf, packStage, planStages, type Stage } from "@offramp/early-exit";
import { openDecoding } from "@offramp/kernels";
import { type LoadedModel, openModel } from "@offramp/models";
import { Packer } from "@offramp/transformer";
import { Engine } from "../engine.js";
import type { DecodingModel } from "../model.js";
import type { Loading } from "../worker/messages.js";
import { serveEngine } from "../worker/service.js";
import { type StageFacts, spreadModel } from "./spread-model.js";
import { StageWorker } from "./stage-worker.js";

/** Cutting an MLP at multiples of this keeps the groups in which weights are rounded whole. */
const MLP_GRANULE = 64;

interface Part extends LoadedModel {
  readonly worker: StageWorker;
  readonly facts: StageFacts;
  readonly ops: DecodingModel["ops"];
}

async function loadPart(
  { localRank, ranksOnCpus }: RankContext,
  mesh: Mesh,
  { folder, backend, exits }: Loading,
): Promise<Part> {
  const { tensor, pipeline } = mesh;
  const { model: whole, weights, ...text } = await openModel(folder, exits);
  try {
    const model = new EarlyExitModel(whole.config, whole.layout, {
      rank: tensor.rank,
      size: tensor.size,
      granule: MLP_GRANULE,
    });
    const heads = model.headsAt(exits);
    // Decoding's time goes on reading weights. An exit is not read at every token, nor mostly over the whole vocabulary.
    const stage = planStages(model.backbone, heads, pipeline.size, {
      sublayer: ({ parameters }) => multiplicationsOf(parameters),
      head: (head) => (head === heads.at(-1) ? multiplicationsOf(head.parameters) : 0),
    })[pipeline.rank] as Stage;
    const ops = await openDecoding({ ...backend, localRank, threads: backend.threads ?? threadsOfRank(ranksOnCpus) });
    const packed = await packStage(new Packer(ops, weights, tensor), model, heads, stage);
    const facts = {
      ...{ from: stage.from, to: stage.to },
      sublayers: packed.backbone.sublayers.map(({ bytes }) => ({ bytes })),
      heads: packed.heads.map((head) => ({ ...head, bytes: head.bytes })),
    };
    return { ...text, model, ops, facts, worker: new StageWorker(ops, mesh, stage, packed) };
  } finally {
    await weights.close();
  }
}

/** Gives rank 0 the model. The others go on to serve it, and never return. */
async function loadOnRanks(context: RankContext, given?: Loading): Promise<LoadedModel<DecodingModel>> {
  const { world } = context;
  const loading = world.broadcastValue(given);
  const mesh = new Mesh(world, { ...loading.settings.parallel, data: 1 });
  const part = await loadPart(context, mesh, loading).catch((error: Error) => {
    if (error.name !== "InputError") throw error;
    return error.message;
  });
  // Rank 0 tells of a refusal, which most ranks will have met alike.
  const refusal = world.gatherValues(typeof part === "string" ? part : undefined).find(Boolean);
  if (refusal && world.rank > 0) return new Promise(() => {});
  if (refusal) throw new InputError(refusal);
  const { ops, model, worker, facts, ...text } = part as Part;
  const stages = mesh.pipeline.gatherValues(facts);
  if (world.rank > 0) worker.serve();
  return { ...text, model: spreadModel(ops, model.layout, mesh.pipeline, worker, stages) };
}

export default async function main(context: RankContext, port: Port | undefined): Promise<void> {
  if (port) serveEngine(port, async (loading) => new Engine(await loadOnRanks(context, loading), loading.settings));
  else await loadOnRanks(context);
}
