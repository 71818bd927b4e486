import { InputError } from "@offramp/checkpoint/internal";
import { EarlyExitModel } from "@offramp/early-exit";
import { loadTokenizer, type Tokenizer } from "@offramp/tokenizer";
import { z } from "zod";
import { hashBackbone } from "./base-hash.js";
import { readBase, readExitLayout } from "./exits-file.js";
import { baseNamedIn, locateBase, nameOf } from "./locate-base.js";
import { foldersOf, type LocatedModel, type ModelFolders } from "./located-model.js";
import { type ModelConfig, readModelConfig } from "./model-config.js";
import { ModelFiles } from "./model-files.js";
import { StoredWeights } from "./stored-weights.js";
import { vetTokenizerFiles } from "./tokenizer-files.js";
import { checkHasWeights } from "./weight-files.js";

export interface LoadedModel<Model = EarlyExitModel> {
  readonly model: Model;
  readonly tokenizer: Tokenizer;
  /** Every id that the config, the generation config or the tokenizer says ends a text. */
  readonly endTokens: ReadonlySet<number>;
}

/** All that is known of a model folder. The caller closes `weights`. */
export interface OpenFolder extends LoadedModel, Omit<ModelConfig, "config"> {
  readonly files: ModelFiles;
  readonly weights: StoredWeights;
  /** The names of the files that hold the tokenizer and its chat templates. */
  readonly tokenizerFiles: readonly string[];
}

const endTokensSchema = z.object({ eos_token_id: z.union([z.int(), z.array(z.int())]).nullish() });

async function readTokens(
  files: ModelFiles,
  vocabSize: number,
): Promise<Pick<OpenFolder, "tokenizer" | "tokenizerFiles" | "endTokens">> {
  const tokenizerFiles = await vetTokenizerFiles(files);
  const tokenizer = await loadTokenizer(files.folder);
  if (tokenizer.vocabSize > vocabSize) {
    throw new InputError(
      `The tokenizer in ${files.folder} has ${tokenizer.vocabSize} tokens, but the model only ${vocabSize}. ` +
        "The folder's files do not belong together.",
    );
  }
  const configs = ["generation_config.json", "config.json"].filter((name) => files.has(name));
  const declared = await Promise.all(configs.map((name) => files.json(name, endTokensSchema)));
  const ids = [...declared.map((json) => json.eos_token_id), tokenizer.endOfTextId].flatMap((id) => id ?? []);
  return { tokenizer, tokenizerFiles, endTokens: new Set(ids.filter((id) => id >= 0 && id < vocabSize)) };
}

/** Opens a Hugging Face model folder, ignoring any exits, and checks every tensor's name, shape and type. */
export async function openBackbone(folder: string): Promise<OpenFolder> {
  const files = await ModelFiles.open(folder);
  // Before the config, which an adapter or a GGUF file comes without.
  checkHasWeights(files);
  const { family, config, json } = await readModelConfig(files);
  const declared = new EarlyExitModel(config);
  const weights = await StoredWeights.open(files, family, declared);
  try {
    const tokens = await readTokens(files, config.vocabSize);
    // As in transformers, two matrices that differ outweigh a config that ties them.
    const isUntied = config.tiedEmbeddings && (await weights.hasOwnOutput());
    const model = isUntied ? new EarlyExitModel({ ...config, tiedEmbeddings: false }) : declared;
    return { files, family, json, model, weights, ...tokens };
  } catch (error) {
    await weights.close();
    throw error;
  }
}

async function checkBase(exitFiles: ModelFiles, { files, model, weights }: OpenFolder): Promise<void> {
  const base = await readBase(exitFiles);
  if (!base || base.hash === (await hashBackbone(model, weights))) return;
  const remedy = exitFiles.folder === files.folder ? "Move the exits out of it" : "Give the original with --base";
  throw new InputError(
    `The exits in ${exitFiles.folder} were tuned on ${nameOf(base)}, and the model in ${files.folder} has other ` +
      `weights or another config. ${remedy}, or run tune-exits on this model.`,
  );
}

async function completeFolders(located: LocatedModel): Promise<ModelFolders> {
  if (typeof located !== "string") return located;
  const base = await baseNamedIn(located);
  return base ? { exits: located, base: await locateBase(located, base, {}) } : foldersOf(located);
}

/** As `openBackbone`, with the exits. Those that were tuned on another model are refused. */
export async function openFolder(located: LocatedModel): Promise<OpenFolder> {
  const { base, exits } = await completeFolders(located);
  const opened = await openBackbone(base);
  try {
    const exitFiles = await ModelFiles.open(exits);
    await checkBase(exitFiles, opened);
    const { config } = opened.model;
    const model = new EarlyExitModel(config, await readExitLayout(exitFiles, config.layers));
    await opened.weights.findExits(exitFiles, model);
    return { ...opened, model };
  } catch (error) {
    await opened.weights.close();
    throw error;
  }
}
