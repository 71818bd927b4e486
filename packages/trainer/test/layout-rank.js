// One of eight ranks, of which each call uses as many as its layout needs.
import { createHash } from "node:crypto";
import { crewMain, Mesh, ranksIn } from "@offramp/core-parallel";
import { openBackend } from "@offramp/kernels";
import { buildWholeModel } from "../dist/pretraining/shard.js";
import { saveTensors } from "../dist/shard/save.js";
import { scoreBatch } from "../dist/shard/score.js";
import { disposeShard } from "../dist/shard/shard.js";
import { trainStep } from "../dist/shard/step.js";

const backends = new Map();

async function withShard(world, job, use) {
  const { parallel, backend, training } = job.config;
  if (world.rank >= ranksIn(parallel)) return undefined;
  const key = `${backend} ${training.precision}`;
  if (!backends.has(key))
    backends.set(key, await openBackend({ backend, device: "cpu", precision: training.precision, threads: 1 }));
  const mesh = new Mesh(world.group([...Array(ranksIn(parallel)).keys()]), parallel);
  const collectives = mesh.data.tensors(backends.get(key));
  mesh.data.tensors = () => collectives;
  const shard = await buildWholeModel(backends.get(key), mesh, job);
  const result = await use(shard, mesh);
  disposeShard(shard);
  return result;
}

/** A hash of each rank's weights and state, by a name that copies share. */
const heldOf = ({ ops, optimizer }) =>
  optimizer.mesh.world.gatherValues(
    optimizer.shards.map(({ parameter, buffer, tiles, variable }) => [
      `${parameter.name} ${buffer} ${JSON.stringify(tiles)}`,
      createHash("sha1").update(ops.read(variable)).digest("hex"),
    ]),
  );

/** Makes the data ranks sum each bucket as it starts, as GPUs may. Gives the names in each, and the holds that came before it. */
function sumAtOnce({ model, optimizer }, collectives) {
  const [started, hold] = [[], optimizer.hold.bind(optimizer)];
  let holds = 0;
  optimizer.hold = (...args) => ++holds && hold(...args);
  for (const kind of ["allReduce", "reduceScatter"]) {
    const start = collectives[kind].bind(collectives);
    collectives[kind] = (bucket) => {
      const names = bucket.map(({ tensor }) => model.parameters.find(({ gradient }) => gradient === tensor).name);
      started.push({ names, holds });
      start(bucket)();
      return () => {};
    };
  }
  return started;
}

export default crewMain(({ world }) => ({
  train: (job, batches, { firstStep = 1, saveTo, overlap } = {}) =>
    withShard(world, job, async (shard, mesh) => {
      const records = [];
      const started = overlap && sumAtOnce(shard, mesh.data.tensors());
      for (const [at, batch] of batches.entries()) records.push((await trainStep(shard, firstStep + at, batch)).record);
      if (saveTo) await saveTensors(shard, saveTo, "checkpoint");
      const buckets = overlap && mesh.data.gatherValues(started);
      return { records, buckets, scores: scoreBatch(shard, batches[0]), held: heldOf(shard) };
    }),

  /** An optimizer step whose gradient is zero, but for the start of one parameter's on some ranks. */
  stepWith: (job, name, values, onlyRank) =>
    withShard(world, job, (shard, mesh) => {
      const { ops, model, optimizer } = shard;
      const before = heldOf(shard);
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
        after: heldOf(shard),
      };
    }),
}));
