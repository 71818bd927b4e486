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
  type Sharer,
  tokenizerKeyOf,
} from "@offramp/models";
import {
  bytesOf,
  type EncoderOptions,
  encoderOptionsIn,
  generatorOptionsIn,
  loadClassifier,
  loadEmbedder,
  loadGenerator,
  loadGenerators,
  loadReranker,
  measureModel,
  type TextGenerator,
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

export type LoadHooks = Hooks & { signal: AbortSignal };

export const namesOf = (group: readonly PinnedModel[]): string =>
  group.map(({ settings }) => settings.modelName).join(" + ");

const sharersOf = (group: readonly PinnedModel[]): Sharer[] =>
  group.map(({ folders, settings }) => ({ folder: folders, exits: settings.exits }));

/** What the models of one engine would take of the server's memory. */
export async function claimOf(group: readonly PinnedModel[], hooks: LoadHooks): Promise<Claim> {
  const { settings, kind, folders } = group[0] as PinnedModel;
  const [name, { parallel }] = [namesOf(group), settings];
  const kvMemory = settings.kvMemory === undefined ? undefined : bytesOf(settings.kvMemory);
  // MPI's ranks may all be on other hosts, of which this one's memory and GPUs say nothing.
  const usesMpi = kind === "generator" && (parallel.transport === "mpi" || parallel.hostfile !== undefined);
  if (usesMpi && settings.memory === undefined) return { ...NO_CLAIM, name, kvMemory };
  const footprint = await measureModel(group.length > 1 ? sharersOf(group) : folders, {
    ...generatorOptionsIn(settings),
    ...hooks,
    kind,
  });
  if (kind !== "generator") return { ...footprint, name, parts: 1, kvMemory: undefined };
  const isSpread = footprint.gpuFreeBytes !== undefined || parallel.hostfile !== undefined;
  return { ...footprint, name, parts: isSpread ? parallel.tensor * parallel.pipeline : 1, kvMemory };
}

function changed({ folders }: PinnedModel): ModelChanged {
  return new ModelChanged(
    `The model's files in ${[...new Set(Object.values(folders))].join(" or ")} have changed since the server started, so it ` +
      "cannot load the same model. Start it again to serve them as they are now.",
  );
}

async function checkUnchanged(pinned: PinnedModel): Promise<void> {
  if (pinned.stamp !== (await stampOf(Object.values(pinned.folders)))) throw changed(pinned);
}

/** Runs a generator once, since weights that are all finite can still overflow. */
async function tried(
  { settings }: PinnedModel,
  generator: TextGenerator,
  tokenizer: Loaded["tokenizer"],
  signal?: AbortSignal,
): Promise<Model> {
  // Defaults that no request could run with are the command line's fault.
  const decoding = await generator.check(decodingOf(settings));
  await generator.generate(generator.fills === "masks" ? "[MASK]" : [0], { maxTokens: 1, mode: "full", signal });
  const ping = (): Promise<unknown> => generator.check({ mode: "full" });
  return { kind: "generator", engine: generator, generator, ping, tokenizer, decoding, isDamaged: false };
}

/** Starts the engine, tells `onStart` of it, and runs it once. */
async function open(
  pinned: PinnedModel,
  shared: EncoderOptions,
  onStart: (engine: Loaded["engine"]) => void,
): Promise<Model<Kind>> {
  const [{ settings, kind, folders }, { signal }] = [pinned, shared];
  const partsOf = async (engine: Loaded["engine"], ping: Loaded["ping"]): Promise<Loaded> => {
    onStart(engine);
    return { engine, ping, tokenizer: await openTokenizer(folders), isDamaged: false };
  };
  if (kind === "generator") {
    const generator = await loadGenerator(folders, { ...generatorOptionsIn(settings), ...shared });
    onStart(generator);
    return tried(pinned, generator, await openTokenizer(folders), signal);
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

const isolated = ({ settings }: PinnedModel, hooks: LoadHooks): EncoderOptions => ({
  ...hooks,
  isolate: true,
  silenceSeconds: settings.limits.silenceSeconds,
});

/** Ends the engine that `start` has told of if that fails, or if the models' files have changed meanwhile. */
async function guarded<Result>(
  models: readonly PinnedModel[],
  start: (onStart: (engine: Loaded["engine"]) => void) => Promise<Result>,
): Promise<Result> {
  const started: Loaded["engine"][] = [];
  try {
    const result = await start((engine) => started.push(engine));
    await Promise.all(models.map(checkUnchanged));
    return result;
  } catch (error) {
    await started[0]?.dispose();
    throw error;
  }
}

/** Those of the group whose files are unchanged, on one engine. */
async function openShared(group: readonly PinnedModel[], hooks: LoadHooks): Promise<Map<PinnedModel, Model>> {
  const checks = await Promise.allSettled(group.map(checkUnchanged));
  const [first, intact] = [group[0] as PinnedModel, group.filter((_, at) => checks[at]?.status === "fulfilled")];
  const options = { ...generatorOptionsIn(first.settings), exits: undefined, ...isolated(first, hooks) };
  return guarded(intact, async (onStart) => {
    const models: Map<PinnedModel, Model> = new Map();
    const tokenizers: Map<string, Loaded["tokenizer"]> = new Map();
    for (const [at, generator] of (await loadGenerators(sharersOf(intact), options)).entries()) {
      onStart(generator);
      const pinned = intact[at] as PinnedModel;
      const key = await tokenizerKeyOf(pinned.folders);
      const tokenizer = tokenizers.get(key) ?? (await openTokenizer(pinned.folders));
      tokenizers.set(key, tokenizer);
      models.set(pinned, await tried(pinned, generator, tokenizer, hooks.signal));
    }
    return models;
  });
}

type Loader = (pinned: PinnedModel, hooks: LoadHooks) => Promise<Model<Kind>>;

/** Loads any of one engine's models, the same each time, or throws `ModelChanged`. The first to ask starts the engine for all. */
export function loaderOf(group: readonly PinnedModel[]): Loader {
  let shared: Promise<Map<PinnedModel, Model>> | undefined;
  const forget = (): void => {
    shared = undefined;
  };
  return async (pinned, hooks) => {
    await checkUnchanged(pinned);
    if (group.length === 1) return guarded(group, (onStart) => open(pinned, isolated(pinned, hooks), onStart));
    if (!shared) {
      shared = openShared(group, hooks);
      void shared.then(([first]) => first?.[1].engine.stopped).then(forget, forget);
    }
    const models = await shared.catch(async (cause) => {
      await checkUnchanged(pinned);
      // Another's files changed during the start, and the next start leaves that one out.
      throw cause instanceof ModelChanged ? new InputError(cause.message, { cause }) : cause;
    });
    const model = models.get(pinned);
    if (!model) throw changed(pinned);
    return model;
  };
}
