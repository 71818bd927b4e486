// Filling a rank's share of the weights from whole ones. Files hold every tensor whole, so any layout can read them.

import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { checkFormatVersion, InputError, readJsonFile } from "@offramp/base";
import { isShardOf, type SafetensorsFile } from "@offramp/checkpoint";
import { cutTiles, sizeOfTiles, type Tile } from "@offramp/core-parallel";
import type { Ops, Variable } from "@offramp/kernels";
import { openFiniteTensors, openWeights } from "@offramp/models";
import { type LossScale, lossScaleStateSchema } from "@offramp/optimizer";
import type { Parameter } from "@offramp/transformer";
import { LOSS_SCALE_FILE, LOSS_SCALE_VERSION, OPTIMIZER_FILE, storedName } from "./save.js";
import type { PlacedShard } from "./shard.js";

/** Fills `target` with the rows of a whole parameter from `firstRow` on. */
export type RowReader = (whole: Parameter, target: Float32Array, firstRow: number) => void | Promise<void>;

export async function fillTiles(
  ops: Ops,
  variable: Variable,
  tiles: readonly Tile[],
  whole: Parameter,
  read: RowReader,
): Promise<void> {
  const values = ops.view(variable);
  const width = whole.shape[1] ?? 1;
  let end = 0;
  for (const { rows, columns } of tiles) {
    const target = values.subarray(end, end + sizeOfTiles([{ rows, columns }]));
    const wholeRows = columns.count === width ? target : new Float32Array(rows.count * width);
    await read(whole, wholeRows, rows.first);
    if (wholeRows !== target) target.set(cutTiles(wholeRows, width, [{ rows: { ...rows, first: 0 }, columns }]));
    end += target.length;
  }
  ops.assign(variable, values);
}

/** Sets the weights that learn. */
export async function fillWeights({ ops, optimizer }: PlacedShard, read: RowReader): Promise<void> {
  for (const { parameter, buffer, variable, tiles } of optimizer.shards)
    if (!buffer) await fillTiles(ops, variable, tiles, (parameter as Parameter).whole, read);
}

async function loadBuffers({ ops, optimizer }: PlacedShard, folder: string): Promise<void> {
  const files: SafetensorsFile[] = [];
  try {
    for (const name of await readdir(folder))
      if (isShardOf(OPTIMIZER_FILE, name)) files.push(await openFiniteTensors(join(folder, name)));
    for (const held of optimizer.shards.filter(({ buffer }) => buffer)) {
      const [name, { whole }] = [storedName(held), held.parameter as Parameter];
      const file = files.find((candidate) => candidate.shape(name)?.join() === whole.shape.join());
      if (!file) {
        throw new InputError(
          `The optimizer's state in ${folder} has no ${name} of shape [${whole.shape}], so it belongs to another run.`,
        );
      }
      await fillTiles(ops, held.variable, held.tiles, whole, (_, target, firstRow) =>
        file.readInto(name, target, firstRow * (whole.shape[1] ?? 1)),
      );
    }
  } finally {
    await Promise.all(files.map((file) => file.close()));
  }
}

async function loadLossScale(lossScale: LossScale, folder: string): Promise<void> {
  const path = join(folder, LOSS_SCALE_FILE);
  const json = await readJsonFile(path);
  checkFormatVersion(path, (json as { formatVersion?: unknown } | null)?.formatVersion, LOSS_SCALE_VERSION);
  const { data } = lossScaleStateSchema.safeParse(json);
  if (!data) throw new InputError(`${path} is damaged. Delete its checkpoint, to resume from an earlier one.`);
  lossScale.state = data;
}

export async function loadCheckpoint(shard: PlacedShard, folder: string): Promise<void> {
  const isFrozen = shard.base !== undefined || shard.model.backbone.adapterParameters.length > 0;
  const weights = await openWeights(folder, shard.model, isFrozen ? "added" : "all");
  await fillWeights(shard, (...args) => weights.readRows(...args)).finally(() => weights.close());
  await loadBuffers(shard, folder);
  if (shard.optimizer.lossScale) await loadLossScale(shard.optimizer.lossScale, folder);
}
