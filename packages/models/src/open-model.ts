import { InputError } from "@offramp/checkpoint";
import { EarlyExitModel } from "@offramp/early-exit";
import { loadTokenizer, type Tokenizer } from "@offramp/tokenizer";
import { z } from "zod";
import { readExitLayout } from "./exits-file.js";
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

/** Opens a Hugging Face model folder, with or without our exits, and checks every tensor's name, shape and type. */
export async function openFolder(folder: string): Promise<OpenFolder> {
  const files = await ModelFiles.open(folder);
  // Before the config, which an adapter or a GGUF file comes without.
  checkHasWeights(files);
  const { family, config, json } = await readModelConfig(files);
  const layout = await readExitLayout(files, config.layers);
  const declared = new EarlyExitModel(config, layout);
  const weights = await StoredWeights.open(files, family, declared);
  try {
    const tokens = await readTokens(files, config.vocabSize);
    // As in transformers, two matrices that differ outweigh a config that ties them.
    const isUntied = config.tiedEmbeddings && (await weights.hasOwnOutput());
    const model = isUntied ? new EarlyExitModel({ ...config, tiedEmbeddings: false }, layout) : declared;
    return { files, family, json, model, weights, ...tokens };
  } catch (error) {
    await weights.close();
    throw error;
  }
}
