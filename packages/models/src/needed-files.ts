import { join } from "node:path";
import { InputError, readJsonFile, refuseIf } from "@offramp/base";
import { z } from "zod";
import { readAdapterConfig } from "./adapter/config.js";
import { ADAPTER_BASE_FILE, ADAPTER_CONFIG, ADAPTER_WEIGHTS } from "./adapter-names.js";
import { kindIn, readEncoderConfig } from "./encoder-config.js";
import { chooseGguf, ggufModelsAmong, partsOf } from "./gguf/file-names.js";
import type { FileSource, HubOptions } from "./hub/fetch-model.js";
import { type ModelId, TEMPLATES_FOLDER } from "./hub/model-id.js";
import { LABELS_FILE } from "./labels-file.js";
import { OWN_TOKENIZER } from "./located-model.js";
import { readModelConfig } from "./model-config.js";
import { ModelFiles } from "./model-files.js";
import { PROMPT_EXITS_FILE } from "./prompt-exits-file.js";
import { QUANTIZED_FILE } from "./quantized/names.js";
import { checkModules, MODULES_FILE, readModules, SENTENCE_SETTINGS } from "./sentence-files.js";
import { INDEX_FILE, WEIGHTS_FILE, WHOLE_WEIGHTS } from "./weight-files.js";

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
    const needsWeights = gather === gatherModel;
    if (id.tag === undefined && (await isAdapter(source))) await gatherAdapter(source, needsWeights);
    else if (id.tag !== undefined || (await hasOnlyGguf(source, usual))) return gatherGguf(source, id, needsWeights);
    else await gather(source);
  };
  const needs = {
    model: orGguf(gatherModel, WHOLE_WEIGHTS),
    tokenizer: orGguf(gatherTokenizer, [...WHOLE_WEIGHTS, "tokenizer.json"]),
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

async function present(source: Pick<FileSource, "has">, files: readonly string[]): Promise<string[]> {
  const found = await Promise.all(files.map((file) => source.has(file)));
  return files.filter((_, at) => found[at]);
}

/** Such a repository names its base, which has the tokenizer and the weights. */
async function exitsAlone(source: FileSource): Promise<readonly string[] | undefined> {
  if (await source.has("config.json")) return undefined;
  if ((await present(source, EXITS)).length === EXITS.length) return EXITS;
  return (await source.has(PROMPT_EXITS_FILE, true)) ? [PROMPT_EXITS_FILE] : undefined;
}

async function isAdapter(source: FileSource): Promise<boolean> {
  const mayBe = source.names.includes(ADAPTER_CONFIG) || !(await source.has("config.json", true));
  return mayBe && (await source.has(ADAPTER_CONFIG, true)) && (await present(source, WHOLE_WEIGHTS)).length === 0;
}

// In all of these the files that must be there come last. So a snapshot of ours that has them has the optional ones
// too, even if a download was interrupted.

async function gatherAdapter(source: FileSource, needsWeights: boolean): Promise<void> {
  const ours = async (names: readonly string[]): Promise<string[]> =>
    present({ has: (name) => source.has(name, true) }, names);
  await source.provide([...(await ours([ADAPTER_BASE_FILE])), ADAPTER_CONFIG]);
  await readAdapterConfig(await ModelFiles.openFolder(source.folder));
  if ((await present(source, OWN_TOKENIZER)).length > 0) await provideTokenizer(source, await vocabularyFiles(source));
  if (!needsWeights) return;
  refuseIf(
    !(await source.has(ADAPTER_WEIGHTS)),
    `${source.name} has no ${ADAPTER_WEIGHTS}. If it has a pickle that you trust, load that with PEFT and call save_pretrained.`,
  );
  await source.provide([...(await ours([...MODEL_EXTRAS, LABELS_FILE, PROMPT_EXITS_FILE])), ADAPTER_WEIGHTS]);
}

async function gatherTokenizer(source: FileSource): Promise<void> {
  const exits = await exitsAlone(source);
  if (exits) return source.provide(exits);
  // On its own, so that a gated model is reported as that before anything else.
  await source.provide(await present(source, ["config.json"]));
  await provideTokenizer(source, await vocabularyFiles(source));
}

async function provideTokenizer(source: FileSource, vocabulary: readonly string[]): Promise<void> {
  const templates = source.names.filter((name) => TEMPLATE_NAME.test(name));
  await source.provide([...new Set([...(await present(source, TOKENIZER_SETTINGS)), ...templates, ...vocabulary])]);
}

/** Whatever can rule the model out is checked before its weights are asked for. */
async function gatherModel(source: FileSource): Promise<void> {
  const exits = await exitsAlone(source);
  if (exits) return source.provide(exits);
  if (!(await source.has("config.json"))) {
    throw new InputError(
      `${source.name} has no config.json or ${ADAPTER_CONFIG}, so it is neither a transformers model nor an adapter. Choose another.`,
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
