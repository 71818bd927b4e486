// One of eight ranks, of which each call uses as many as its layout needs.
import { crewMain, Mesh, ranksIn } from "@offramp/core-parallel";
import { openBackend } from "@offramp/kernels";
import { startPretraining } from "../dist/rank/pretraining.js";
import { saveTensors } from "../dist/rank/save.js";
import { scoreBatch } from "../dist/rank/score.js";
import { trainStep } from "../dist/rank/step.js";
import { disposeTrainee } from "../dist/rank/trainee.js";

const backends = new Map();

async function withTrainee(world, job, use) {
  const { parallel, backend, training } = job.config;
  if (world.rank >= ranksIn(parallel)) return undefined;
  const key = `${backend} ${training.precision}`;
  if (!backends.has(key)) backends.set(key, await openBackend({ backend, precision: training.precision, threads: 1 }));
  const mesh = new Mesh(world.group([...Array(ranksIn(parallel)).keys()]), parallel);
  const trainee = await startPretraining(backends.get(key), mesh, job);
  const result = await use(trainee, mesh);
  disposeTrainee(trainee);
  return result;
}

/** Each rank's weights and state, by a name that copies share. */
const holdingsOf = ({ ops, optimizer }) =>
  optimizer.mesh.world.gatherValues(
    optimizer.holdings.map(({ parameter, buffer, tiles, variable }) => [
      `${parameter.name} ${buffer} ${JSON.stringify(tiles)}`,
      ops.read(variable).join(),
    ]),
  );

export default crewMain(({ world }) => ({
  train: (job, batches, { firstStep = 1, saveTo } = {}) =>
    withTrainee(world, job, async (trainee) => {
      const records = [];
      for (const [at, batch] of batches.entries())
        records.push((await trainStep(trainee, firstStep + at, batch)).record);
      if (saveTo) await saveTensors(trainee, saveTo, "checkpoint");
      return { records, scores: scoreBatch(trainee, batches[0]), holdings: holdingsOf(trainee) };
    }),

  /** An optimizer step whose gradient is zero, but for the start of one parameter's on some ranks. */
  stepWith: (job, name, values, onlyRank) =>
    withTrainee(world, job, (trainee, mesh) => {
      const { ops, model, optimizer } = trainee;
      const before = holdingsOf(trainee);
      const { gradient, size } = model.parameters.find((parameter) => parameter.name === name);
      if ((onlyRank ?? world.rank) === world.rank)
        ops.assign(
          gradient,
          Float32Array.from({ length: size }, (_, at) => values[at] ?? 0),
        );
      const { applied, gradientNorm } = optimizer.step(1);
      return {
        results: mesh.world.gatherValues({ applied, gradientNorm, scale: optimizer.lossScale?.state.scale }),
        before,
        after: holdingsOf(trainee),
      };
    }),
}));
