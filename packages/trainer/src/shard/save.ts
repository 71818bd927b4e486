// A checkpoint is a model folder with the optimizer's state beside it. The data's order, the dropout masks and the
// schedules are all functions of the step, so nothing else needs saving. Each tensor is stored whole, in the file of
// one rank, which gathers it just to write it.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { shardName, writeSafetensors } from "@offramp/checkpoint";
import { type Communicator, pasteTiles, sizeOfTiles, type Tile } from "@offramp/core-parallel";
import { storedTensorsOf, writeAdapterWeights, writeBackboneShard, writeExits, writeShardIndex } from "@offramp/models";
import type { TensorShard } from "@offramp/optimizer";
import type { Parameter } from "@offramp/transformer";
import type { Shard } from "./shard.js";

export const OPTIMIZER_FILE = "optimizer.safetensors";
export const LOSS_SCALE_FILE = "loss-scale.json";
export const LOSS_SCALE_VERSION = 1;

/** A weight, or one of its buffers. */
interface Item {
  readonly name: string;
  readonly parameter: Parameter;
}

export function storedName({ parameter, buffer }: Pick<TensorShard, "parameter" | "buffer">): string {
  return buffer ? `${parameter.name}.${buffer}` : parameter.name;
}

/** Brings tensors together, one for each rank at a time. Every rank must make the same calls. */
class Collector {
  readonly #world: Communicator;
  readonly #own: ReadonlyMap<string, TensorShard>;
  /** By rank, the tiles that it supplies of each item. */
  readonly #tiles: readonly ReadonlyMap<string, readonly Tile[]>[];
  /** Of all ranks. */
  readonly buffers: readonly Item[];

  constructor(private readonly shard: Shard) {
    const { mesh, shards, parameters } = shard.optimizer;
    const own = shards.filter(({ isFirstCopy }) => isFirstCopy);
    const all = mesh.world.gatherValues(
      own.map((one) => ({ name: storedName(one), of: one.parameter.name, tiles: one.tiles })),
    );
    this.#world = mesh.world;
    this.#own = new Map(own.map((held) => [storedName(held), held]));
    this.#tiles = all.map((held) => new Map(held.map(({ name, tiles }) => [name, tiles])));
    const byName = new Map(parameters.map((parameter) => [parameter.name, parameter as Parameter]));
    const ownerOf = new Map(all.flat().flatMap(({ name, of }) => (name === of ? [] : [[name, of] as const])));
    this.buffers = [...ownerOf].map(([name, of]) => ({ name, parameter: byName.get(of) as Parameter }));
  }

  #ownValues({ name }: Item): Float32Array | undefined {
    const held = this.#own.get(name);
    return held && this.shard.ops.view(held.variable);
  }

  /** Rank r gets `items[r]`. */
  #gather(items: readonly (Item | undefined)[]): Float32Array {
    const { rank } = this.#world;
    const wanted = items[rank];
    const parts = this.#tiles.flatMap((supplied, from) => {
      const tiles = wanted && supplied.get(wanted.name);
      if (!tiles) return [];
      return [
        {
          from,
          tiles,
          values: from === rank ? (this.#ownValues(wanted) as Float32Array) : new Float32Array(sizeOfTiles(tiles)),
        },
      ];
    });
    this.#world.exchange(
      items.flatMap((item, to) => {
        const values = item && to !== rank ? this.#ownValues(item) : undefined;
        return values ? [[to, values] as const] : [];
      }),
      parts.flatMap(({ from, values }) => (from === rank ? [] : [[from, values] as const])),
    );
    if (!wanted || parts.length === 1) return parts[0]?.values ?? new Float32Array(0);
    const { size, shape } = wanted.parameter.whole;
    const whole = new Float32Array(size);
    for (const { tiles, values } of parts) pasteTiles(whole, shape[1] ?? 1, tiles, values);
    return whole;
  }

  /** Rank r writes `files[r]`, if there is one, and must read its items in order. The ranks write side by side. */
  async write(
    files: readonly (readonly Item[])[],
    write: (items: readonly (Item & { read(): Float32Array })[]) => Promise<void>,
  ): Promise<void> {
    let rounds = 0;
    let latest: Float32Array;
    const gatherUpTo = (count: number): Float32Array => {
      for (; rounds < count; rounds++) latest = this.#gather(files.map((items) => items[rounds]));
      return latest;
    };
    const own = files[this.#world.rank];
    if (own) await write(own.map((item, at) => ({ ...item, read: () => gatherUpTo(at + 1) })));
    gatherUpTo(Math.max(...files.map(({ length }) => length)));
  }
}

/** Deals the items out from the largest down, so that those which are written together take about as long. */
function deal(items: readonly Item[], most: number): Item[][] {
  const count = Math.min(most, items.length);
  if (count === 1) return [[...items]];
  const sorted = items.toSorted((one, other) => other.parameter.whole.size - one.parameter.whole.size);
  return Array.from({ length: count }, (_, file) => sorted.filter((_, at) => at % count === file));
}

/** Writes the tensors of a checkpoint, or of `model/`, whose backbone is one file. Every rank must. */
export async function saveTensors(shard: Shard, folder: string, kind: "checkpoint" | "model"): Promise<void> {
  const { model, base, optimizer } = shard;
  const { world } = optimizer.mesh;
  const collector = new Collector(shard);
  const itemsOf = (parameters: readonly Parameter[]): Item[] =>
    parameters.map((parameter) => ({ name: parameter.name, parameter }));
  const tensorsOf = (items: readonly (Item & { read(): Float32Array })[]): ReturnType<typeof storedTensorsOf> =>
    items.flatMap(({ parameter, read }) => storedTensorsOf(model, parameter, read));

  const { adapterParameters } = model.backbone;
  if (adapterParameters.length > 0) {
    await collector.write([itemsOf(adapterParameters)], (items) => writeAdapterWeights(folder, tensorsOf(items)));
  } else if (!base) {
    const files = deal(itemsOf(model.backbone.parameters), kind === "model" ? 1 : world.size);
    await collector.write(files, (items) =>
      writeBackboneShard(folder, { index: world.rank, count: files.length }, tensorsOf(items)),
    );
    const shards = files.map((items) => items.map(({ parameter }) => parameter));
    if (world.rank === 0 && files.length > 1) await writeShardIndex(folder, model, shards);
  }
  if (model.heads.length > 1)
    await collector.write([itemsOf(model.exitParameters)], (items) =>
      writeExits(folder, model, tensorsOf(items), base),
    );
  if (kind === "checkpoint") {
    const files = deal(collector.buffers, world.size);
    const path = join(folder, shardName(OPTIMIZER_FILE, { index: world.rank, count: files.length }));
    await collector.write(files, (items) =>
      writeSafetensors(
        path,
        items.map(({ name, parameter, read }) => ({ name, shape: parameter.whole.shape, read })),
      ),
    );
    const state = world.rank === 0 && optimizer.lossScale?.state;
    if (state)
      await writeFile(
        join(folder, LOSS_SCALE_FILE),
        `${JSON.stringify({ formatVersion: LOSS_SCALE_VERSION, ...state })}\n`,
      );
  }
  // Rank 0's return is taken to mean that every file is complete.
  world.gatherValues(undefined);
}
