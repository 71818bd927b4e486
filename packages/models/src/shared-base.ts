// Several models over one copy of their base: its adapters, which are not merged, and the base itself, each with its own exits.
import { realpath } from "node:fs/promises";
import { refuseIf } from "@offramp/base";
import { EarlyExitModel, PackedModel, type PackingOptions } from "@offramp/early-exit";
import type { Backend } from "@offramp/kernels";
import { adapterBytes, type WeightSource } from "@offramp/transformer";
import { readAdapter, valuesOn } from "./adapter/stored-adapter.js";
import { textSettingsOf } from "./load-model.js";
import { foldersOf, type LocatedModel } from "./located-model.js";
import { readModelConfig } from "./model-config.js";
import { ModelFiles } from "./model-files.js";
import { sizeOfModel } from "./model-size.js";
import { type LoadedModel, openBase, openFolder, readTokenizer } from "./open-model.js";
import { withExitsAt } from "./pick-exits.js";
import { tokenizerKeyOf } from "./tokenizer-files.js";
import { type CacheOptions, withWeightCache } from "./weight-cache/cache.js";

export interface Sharer extends Pick<PackingOptions, "exits"> {
  /** As `locateModel` gives it. */
  readonly folder: LocatedModel;
}

export interface SharedBase<Model = PackedModel> {
  /** The base, with the exits of them all. It opens the decoder, and disposing it disposes them. */
  readonly model: Model;
  readonly members: readonly LoadedModel<Model>[];
}

type Packing = Omit<PackingOptions, "exits">;

/** BERT's layers may take training passes, which have no place for each row's adapter. */
export async function canShareBase(located: LocatedModel): Promise<boolean> {
  return (await readModelConfig(await ModelFiles.open(foldersOf(located).base))).objective !== "masks";
}

async function baseOf(sharers: readonly Sharer[]): Promise<string> {
  const bases = await Promise.all(sharers.map(({ folder }) => realpath(foldersOf(folder).base)));
  const other = bases.find((base) => base !== bases[0]);
  refuseIf(other, `The models have two bases, ${bases[0]} and ${other}. Load each base's models by themselves.`);
  const { base } = foldersOf((sharers[0] as Sharer).folder);
  refuseIf(!(await canShareBase(base)), "BERT models cannot share their base. Load each by itself.");
  return base;
}

/** As `loadPackedModel` of each, but for the rounding: an adapter is added to the rounded base, and not rounded with it. */
export async function loadSharedBase(
  sharers: readonly Sharer[],
  ops: Backend,
  options: Packing & CacheOptions = {},
): Promise<SharedBase> {
  const { model: plain, weights } = await openBase(await baseOf(sharers));
  const pack = (source: WeightSource): Promise<PackedModel> => PackedModel.pack(ops, plain, source, options);
  const model = await withWeightCache(weights, ops, options, pack).finally(() => weights.close());
  const members: LoadedModel<PackedModel>[] = [];
  const tokenizers: Map<string, ReturnType<typeof readTokenizer>> = new Map();
  try {
    for (const { folder, exits } of sharers) {
      const key = await tokenizerKeyOf(folder);
      const opened = await openFolder(folder, (...files) => {
        const reading = tokenizers.get(key) ?? readTokenizer(...files);
        tokenizers.set(key, reading);
        return reading;
      });
      const join = (source: WeightSource): Promise<PackedModel> => {
        const { layout } = withExitsAt(opened.model, exits);
        return model.share(layout, source, { ...options, exits }, opened.adapter && valuesOn(opened.adapter, plain));
      };
      const own = await withWeightCache(opened.weights, ops, options, join).finally(() => opened.weights.close());
      members.push({ ...textSettingsOf(opened), model: own });
    }
    return { model, members };
  } catch (error) {
    model.dispose();
    throw error;
  }
}

/** As `sizeOfModel`, of what `loadSharedBase` would make. */
export async function sizeOfSharedBase(
  sharers: readonly Sharer[],
  ops: Backend,
  options: Packing,
): ReturnType<typeof sizeOfModel> {
  const base = await baseOf(sharers);
  const plain = new EarlyExitModel(await readModelConfig(await ModelFiles.open(base)));
  const bare = await sizeOfModel(base, ops, { ...options, kind: "generator", exits: [] });
  const size = { ...bare, cacheBlockBytes: { ...bare.cacheBlockBytes } };
  for (const { folder, exits } of sharers) {
    const { adapter, ...unadapted } = foldersOf(folder);
    const own = await sizeOfModel(unadapted, ops, { ...options, kind: "generator", exits });
    size.weightBytes += own.weightBytes - bare.weightBytes;
    if (adapter) size.weightBytes += adapterBytes(ops, valuesOn(await readAdapter(adapter), plain), bare.weightType);
    for (const set of ["full", "windowed"] as const)
      size.cacheBlockBytes[set] += own.cacheBlockBytes[set] - bare.cacheBlockBytes[set];
  }
  return size;
}
