import { readdir, realpath, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { InputError, isFolder } from "@offramp/base";
import {
  foldersOf,
  kindOf,
  type LocateOptions,
  locateModel,
  locateOptions,
  type ModelFolders,
  openTokenizer,
} from "@offramp/models";
import {
  bytesOf,
  type EncoderOptions,
  encoderOptionsIn,
  generatorOptionsIn,
  loadClassifier,
  loadEmbedder,
  loadGenerator,
  loadReranker,
  measureModel,
} from "@offramp/text-generation";
import type { Claim } from "./memory-plan.js";
import type { Kind, Loaded, Model } from "./model.js";
import { decodingOf, type ModelSettings } from "./settings.js";

/** Loading it again would serve another model under the same name. */
export class ModelChanged extends InputError {}

/** The files that a model is read from. A log or a note beside them may change. */
const MODEL_FILE =
  /\.safetensors|\.gguf$|^(config(_sentence_transformers)?|(generation|sentence_bert|adapter)_config|modules|offramp_(labels|adapter)|exits|tokenizer.*|.*_tokens(_map)?|vocab|merges|chat_template)\.\w+$/;

/** Those of a sentence encoder's modules, such as 1_Pooling. */
const MODULE_FOLDER = /^\d+_[A-Z]\w*$/;

/** Changes when any of those is written, replaced, added or removed. */
async function stampOf(folders: readonly string[]): Promise<string> {
  const stamps: unknown[] = [];
  for (const folder of folders) {
    // A GGUF file has its own stamp, whatever lies beside it.
    for (const name of (await readdir(folder).catch(() => [""])).sort()) {
      if (MODULE_FOLDER.test(name)) stamps.push(await stampOf([join(folder, name)]));
      if (name && !MODEL_FILE.test(name)) continue;
      const found = await stat(join(folder, name)).catch(() => undefined);
      stamps.push([name, found?.size, found?.mtimeMs, found?.ctimeMs]);
    }
  }
  return JSON.stringify(stamps);
}

export type Hooks = Pick<LocateOptions, "onNotice" | "onDownload">;

export interface PinnedModel {
  readonly settings: ModelSettings;
  readonly kind: Kind;
  readonly folders: ModelFolders;
  readonly stamp: string;
}

/** A file keeps its name, by which the other parts of a split model are found. */
async function realPlaceOf(path: string): Promise<string> {
  return (await isFolder(path)) ? realpath(path) : join(await realpath(dirname(path)), basename(path));
}

/** Finds the model's folders once, so that a run's newer checkpoint or a newer revision on the Hub is never taken for it. */
export async function pinModel(settings: ModelSettings, options: LocateOptions): Promise<PinnedModel> {
  const found = foldersOf(await locateModel(settings.model, { ...locateOptions.pick(settings), ...options }));
  const [exits, base] = await Promise.all([realPlaceOf(found.exits), realPlaceOf(found.base)]);
  const folders = { exits, base, ...(found.adapter && { adapter: await realPlaceOf(found.adapter) }) };
  const stamp = await stampOf(Object.values(folders));
  return { settings, folders, stamp, kind: settings.kind ?? (await kindOf(folders)) };
}

const NO_CLAIM = {
  ...({
    weightType: "fp32",
    weightTypes: [],
    weightBytes: 0,
    tokenBytes: 0,
    contextLength: 0,
    usefulTokens: 0,
  } as const),
  ...{ gpuFreeBytes: undefined, parts: 1 },
};

/** What it would take of the server's memory. */
export async function claimOf(
  { settings, kind, folders }: PinnedModel,
  hooks: Hooks & { signal: AbortSignal },
): Promise<Claim> {
  const { modelName: name, parallel } = settings;
  const kvMemory = settings.kvMemory === undefined ? undefined : bytesOf(settings.kvMemory);
  // MPI's ranks may all be on other hosts, of which this one's memory and GPUs say nothing.
  const usesMpi = kind === "generator" && (parallel.transport === "mpi" || parallel.hostfile !== undefined);
  if (usesMpi && settings.memory === undefined) return { ...NO_CLAIM, name, kvMemory };
  const footprint = await measureModel(folders, { ...generatorOptionsIn(settings), ...hooks, kind });
  if (kind !== "generator") return { ...footprint, name, parts: 1, kvMemory: undefined };
  const isSpread = footprint.gpuFreeBytes !== undefined || parallel.hostfile !== undefined;
  return { ...footprint, name, parts: isSpread ? parallel.tensor * parallel.pipeline : 1, kvMemory };
}

async function checkUnchanged({ folders, stamp }: PinnedModel): Promise<void> {
  if (stamp === (await stampOf(Object.values(folders)))) return;
  throw new ModelChanged(
    `The model's files in ${[...new Set(Object.values(folders))].join(" or ")} have changed since the server started, so it ` +
      "cannot load the same model. Start it again to serve them as they are now.",
  );
}

/** Starts the engine, tells `onStart` of it, and runs it once, since weights that are all finite can still overflow. */
async function open(
  { settings, kind, folders }: PinnedModel,
  shared: EncoderOptions,
  onStart: (engine: Loaded["engine"]) => void,
): Promise<Model<Kind>> {
  const { signal } = shared;
  const partsOf = async (engine: Loaded["engine"], ping: Loaded["ping"]): Promise<Loaded> => {
    onStart(engine);
    return { engine, ping, tokenizer: await openTokenizer(folders), isDamaged: false };
  };
  if (kind === "generator") {
    const generator = await loadGenerator(folders, { ...generatorOptionsIn(settings), ...shared });
    const parts = await partsOf(generator, () => generator.check({ mode: "full" }));
    // Defaults that no request could run with are the command line's fault.
    const decoding = await generator.check(decodingOf(settings));
    await generator.generate(generator.fills === "masks" ? "[MASK]" : [0], { maxTokens: 1, mode: "full", signal });
    return { ...parts, kind, generator, decoding };
  }
  const options = { ...encoderOptionsIn(settings), ...shared };
  if (kind === "embedder") {
    const embedder = await loadEmbedder(folders, { ...options, pooling: settings.pooling });
    const parts = await partsOf(embedder, embedder.ping);
    await embedder.embed("a", { signal });
    return { ...parts, kind, embedder };
  }
  if (kind === "reranker") {
    const reranker = await loadReranker(folders, options);
    const parts = await partsOf(reranker, reranker.ping);
    await reranker.rerank("a", ["a"], { signal });
    return { ...parts, kind, reranker };
  }
  const classifier = await loadClassifier(folders, options);
  const parts = await partsOf(classifier, classifier.ping);
  await classifier.classify("a", { signal });
  return { ...parts, kind, classifier };
}

/** It loads the same model each time, or throws `ModelChanged`. */
export async function loadModel(pinned: PinnedModel, hooks: Hooks & { signal: AbortSignal }): Promise<Model<Kind>> {
  const options = { ...hooks, isolate: true, silenceSeconds: pinned.settings.limits.silenceSeconds };
  const started: Loaded["engine"][] = [];
  await checkUnchanged(pinned);
  try {
    const model = await open(pinned, options, (engine) => started.push(engine));
    await checkUnchanged(pinned);
    return model;
  } catch (error) {
    await started[0]?.dispose();
    throw error;
  }
}
