import { join } from "node:path";
import { InputError, readJsonFile } from "@offramp/base";
import { z } from "zod";
import { kindIn, readEncoderConfig } from "./encoder-config.js";
import { chooseGguf, ggufModelsAmong, partsOf } from "./gguf/file-names.js";
import type { FileSource, HubOptions } from "./hub/fetch-model.js";
import { type ModelId, TEMPLATES_FOLDER } from "./hub/model-id.js";
import { LABELS_FILE } from "./labels-file.js";
import { readModelConfig } from "./model-config.js";
import { ModelFiles } from "./model-files.js";
import { PROMPT_EXITS_FILE } from "./prompt-exits-file.js";
import { QUANTIZED_FILE } from "./quantized/names.js";
import { checkModules, MODULES_FILE, readModules, SENTENCE_SETTINGS } from "./sentence-files.js";
import { INDEX_FILE, WEIGHTS_FILE } from "./weight-files.js";

const TEMPLATE_NAME: RegExp = new RegExp(String.raw`^${TEMPLATES_FOLDER}/\w[\w.+ -]{0,100}\.jinja$`);
const TOKENIZER_SETTINGS = [
  "tokenizer_config.json",
  "special_tokens_map.json",
  "chat_template.jinja",
  "chat_template.json",
  `${TEMPLATES_FOLDER}/tool_use.jinja`,
];
const EXITS = ["exits.safetensors", "exits.json"];
const MODEL_EXTRAS = ["generation_config.json", ...EXITS];
const PICKLES = ["pytorch_model.bin", "pytorch_model.bin.index.json"];
const GGUF_NAME: RegExp = /^(\w[\w-]{0,100}\/)?\w[\w.+-]{0,194}\.gguf$/i;
const SHARD_NAME: RegExp = /^\w[\w.+= -]{0,180}\.safetensors$/;

const indexSchema = z.object({ weight_map: z.record(z.string(), z.string()) });

/** The snapshot folder of a model on the Hub, once it holds what is needed, or the GGUF file in it. */
export async function fetchModel(id: ModelId, options: HubOptions): Promise<string> {
  // Ranks and local models do without the Hub's code.
  const { fetchSnapshot } = await import("./hub/fetch-model.js");
  const orGguf = (gather: typeof gatherModel, usual: readonly string[]) => async (source: FileSource) => {
    if (id.tag !== undefined || (await hasOnlyGguf(source, usual)))
      return gatherGguf(source, id, gather === gatherModel);
    await gather(source);
  };
  const weights = [WEIGHTS_FILE, INDEX_FILE, QUANTIZED_FILE];
  const needs = {
    model: orGguf(gatherModel, weights),
    tokenizer: orGguf(gatherTokenizer, [...weights, "tokenizer.json"]),
  };
  return fetchSnapshot(id, needs, options);
}

/** Whether it has a GGUF model, and none of the files that would be read `instead`. */
async function hasOnlyGguf(source: FileSource, instead: readonly string[]): Promise<boolean> {
  if (ggufModelsAmong(source.names).length === 0 || EXITS.every((name) => source.names.includes(name))) return false;
  return (await present(source, instead)).length === 0;
}

/** A model that we cannot run is refused by its header, before the rest is downloaded. */
async function gatherGguf(source: FileSource, { repository, tag }: ModelId, needsWeights: boolean): Promise<string> {
  const listed = source.names.length > 0 || tag === undefined ? source.names : [tag];
  const parts = partsOf(
    chooseGguf(
      repository,
      listed.filter((name) => GGUF_NAME.test(name)),
      tag,
    ),
  );
  const first = parts[0] as string;
  await source.peek?.(first, async (size, chunks) => {
    const { vetHeader } = await import("./gguf/model.js");
    await vetHeader(`${first} in ${repository}`, size, chunks, needsWeights);
  });
  await source.provide(parts);
  return first;
}

async function present(source: FileSource, files: readonly string[]): Promise<string[]> {
  const found = await Promise.all(files.map((file) => source.has(file)));
  return files.filter((_, at) => found[at]);
}

/** Such a repository names its base, which has the tokenizer and the weights. */
async function exitsAlone(source: FileSource): Promise<readonly string[] | undefined> {
  if (await source.has("config.json")) return undefined;
  if ((await present(source, EXITS)).length === EXITS.length) return EXITS;
  return (await source.has(PROMPT_EXITS_FILE, true)) ? [PROMPT_EXITS_FILE] : undefined;
}

// In both of these the files that must be there come last. So a snapshot of ours that has them has the optional ones
// too, even if a download was interrupted.

async function gatherTokenizer(source: FileSource): Promise<void> {
  const exits = await exitsAlone(source);
  if (exits) return source.provide(exits);
  // On its own, so that a gated model is reported as that before anything else.
  await source.provide(await present(source, ["config.json"]));
  const vocabulary = await vocabularyFiles(source);
  const templates = source.names.filter((name) => TEMPLATE_NAME.test(name));
  await source.provide([...new Set([...(await present(source, TOKENIZER_SETTINGS)), ...templates, ...vocabulary])]);
}

/** Whatever can rule the model out is checked before its weights are asked for. */
async function gatherModel(source: FileSource): Promise<void> {
  const exits = await exitsAlone(source);
  if (exits) return source.provide(exits);
  if (!(await source.has("config.json"))) {
    throw new InputError(
      `${source.name} has no config.json, so it is not a whole transformers model. If it is an adapter, ` +
        "give the id of the model that it was made from.",
    );
  }
  await source.provide(["config.json"]);
  if (await source.has(MODULES_FILE, true)) await source.provide([MODULES_FILE]);
  const files = await ModelFiles.openFolder(source.folder);
  const isGenerator = (await kindIn(files)) === "generator";
  if (isGenerator) await readModelConfig(files);
  const extras = await (isGenerator ? present(source, MODEL_EXTRAS) : gatherModules(source, files));
  if (isGenerator && (await source.has(LABELS_FILE, true))) extras.push(LABELS_FILE);
  if (await source.has(PROMPT_EXITS_FILE, true)) extras.push(PROMPT_EXITS_FILE);
  const weights = await weightFiles(source);
  await gatherTokenizer(source);
  await source.provide([...extras, ...weights]);
}

/** Provides and checks the settings of an embedder or a classifier, and names the weights of its dense modules. */
async function gatherModules(source: FileSource, files: ModelFiles): Promise<string[]> {
  const modules = await readModules(files);
  checkModules(files, modules);
  const inFolders = (types: RegExp, name: string): string[] =>
    modules.flatMap(({ type, path }) => (types.test(type) ? `${path}/${name}` : []));
  const settings = modules.length > 0 ? await present(source, SENTENCE_SETTINGS) : [];
  await source.provide([...settings, ...inFolders(/Pooling|Dense/, "config.json")]);
  await readEncoderConfig(await ModelFiles.openFolder(source.folder));
  return inFolders(/Dense/, WEIGHTS_FILE);
}

async function vocabularyFiles(source: FileSource): Promise<string[]> {
  if (await source.has("tokenizer.json")) return ["tokenizer.json"];
  const older = await present(source, ["added_tokens.json", "vocab.json", "merges.txt", "vocab.txt"]);
  if (older.includes("vocab.txt") || (older.includes("vocab.json") && older.includes("merges.txt"))) return older;
  throw new InputError(
    `${source.name} has no tokenizer.json. If it has an older format, such as tokenizer.model, save the model and ` +
      "its tokenizer to a folder with transformers' save_pretrained, and give that folder.",
  );
}

async function weightFiles(source: FileSource): Promise<string[]> {
  if (await source.has(WEIGHTS_FILE)) return [WEIGHTS_FILE];
  if (!(await source.has(INDEX_FILE))) {
    if (await source.has(QUANTIZED_FILE, true)) return [QUANTIZED_FILE];
    const [pickle] = await present(source, PICKLES);
    throw new InputError(
      pickle
        ? `${source.name} has its weights only as a pickle (${pickle}), which can run code, so Offramp does not read ` +
            "it. Choose a revision with safetensors, such as a conversion's @refs/pr/N, or save the model to a folder " +
            "with transformers' save_pretrained."
        : `${source.name} has no ${WEIGHTS_FILE} or ${INDEX_FILE}. Choose a model with safetensors weights.`,
    );
  }
  await source.provide([INDEX_FILE]);
  const index = indexSchema.safeParse(await readJsonFile(join(source.folder, INDEX_FILE))).data;
  if (!index)
    throw new InputError(
      `The ${INDEX_FILE} of ${source.name} has no valid weight_map. Choose another model or @revision.`,
    );
  const shards = [...new Set(Object.values(index.weight_map))].sort();
  const stray = shards.find((shard) => !SHARD_NAME.test(shard));
  if (stray !== undefined) {
    throw new InputError(
      `The ${INDEX_FILE} of ${source.name} names ${JSON.stringify(stray.slice(0, 200))}, which is not a ` +
        ".safetensors file beside it. Choose another model or @revision.",
    );
  }
  return shards;
}
