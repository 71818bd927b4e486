import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { InputError, readJsonFile, unlessMissing } from "@offramp/base";
import type { JsonRecord } from "../chat/messages.js";
import type { AddedToken, Definition } from "../pipeline/definition.js";
import { framingStage } from "../pipeline/post-processor.js";
import { createTokenizer, type Tokenizer } from "../tokenizer.js";
import { type Companions, resolveSpecialTokens } from "./special-tokens.js";
import { definitionFromBertVocabulary, definitionFromVocabulary, withLlamaSettings } from "./tokenizer-class.js";

/** Loads a tokenizer.json, or the tokenizer in a folder, with the settings in the files beside it. An adapter's has its config.json in `modelFolder`. */
export async function loadTokenizer(path: string, modelFolder?: string): Promise<Tokenizer> {
  const status = await stat(path).catch(() => undefined);
  if (!status) throw new InputError(`${path} does not exist. Give a tokenizer.json file, or a folder that holds one.`);
  const file = status.isDirectory() ? join(path, "tokenizer.json") : path;
  const whole = await readDefinition(file);
  const companions = await readCompanions(dirname(file), modelFolder);
  try {
    const found = whole ?? (await readVocabularyFiles(path, companions));
    const { definition, settings } = resolveSpecialTokens(withLlamaSettings(found, companions), companions);
    if (whole || definition.post_processor) return await createTokenizer(definition, settings);
    // As in transformers, add_bos_token and add_eos_token count only where there is no tokenizer.json to say.
    const framing = (role: "bos" | "eos"): AddedToken | undefined =>
      companions.tokenizerConfig[`add_${role}_token`]
        ? definition.added_tokens.find(({ content }) => content === settings[`${role}_token`])
        : undefined;
    return await createTokenizer(
      { ...definition, post_processor: framingStage(framing("bos"), framing("eos")) },
      settings,
    );
  } catch (cause) {
    if (cause instanceof InputError) throw cause;
    const culprit = whole ? file : `The tokenizer in ${path}`;
    const reason = (cause as Error).message;
    throw new InputError(`${culprit} cannot be used: ${reason}. Save it again with transformers.`, { cause });
  }
}

async function readDefinition(file: string): Promise<Definition | undefined> {
  const json = await readJson(file);
  if (!json) return undefined;
  if (!(json.model as JsonRecord | undefined)?.vocab) {
    throw new InputError(`${file} is not a tokenizer.json: it has no model.vocab. Give that file, or its folder.`);
  }
  const stages = ["normalizer", "pre_tokenizer", "post_processor", "decoder"].map((name) => [name, json[name] ?? null]);
  return { ...json, added_tokens: json.added_tokens ?? [], ...Object.fromEntries(stages) };
}

async function readCompanions(folder: string, modelFolder: string = folder): Promise<Companions> {
  const tokenizerConfig = await readJson(join(folder, "tokenizer_config.json"));
  const chatTemplate =
    (await readTemplateFiles(folder)) ||
    tokenizerConfig?.chat_template ||
    (await readJson(join(folder, "chat_template.json")))?.chat_template;
  return {
    tokenizerConfig: { ...tokenizerConfig, chat_template: chatTemplate },
    specialTokensMap: (await readJson(join(folder, "special_tokens_map.json"))) ?? {},
    modelConfig: (await readJson(join(modelFolder, "config.json"))) ?? {},
  };
}

/** transformers saves a named list as a file for each template. Only these two names are ever chosen. */
async function readTemplateFiles(folder: string): Promise<string | JsonRecord[] | undefined> {
  const template = await readText(join(folder, "chat_template.jinja"));
  const forTools = await readText(join(folder, "additional_chat_templates", "tool_use.jinja"));
  if (!template || !forTools) return template;
  return [
    { name: "default", template },
    { name: "tool_use", template: forTools },
  ];
}

async function readVocabularyFiles(folder: string, companions: Companions): Promise<Definition> {
  const vocab = await readJson(join(folder, "vocab.json"));
  const merges = await readText(join(folder, "merges.txt"));
  const addedTokens = (await readJson(join(folder, "added_tokens.json"))) ?? {};
  const definition = vocab && merges && definitionFromVocabulary(vocab, merges, addedTokens, companions);
  if (definition) return definition;
  const lines = await readText(join(folder, "vocab.txt"));
  const forBert = lines === undefined ? undefined : definitionFromBertVocabulary(lines, addedTokens, companions);
  if (forBert) return forBert;
  const instead = existsSync(join(folder, "tokenizer.model")) ? ", only SentencePiece's tokenizer.model" : "";
  throw new InputError(
    `${folder} has no tokenizer.json${instead}. transformers writes one from the older formats: ` +
      "AutoTokenizer.from_pretrained(folder).save_pretrained(folder).",
  );
}

async function readText(file: string): Promise<string | undefined> {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(await readFile(file));
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    const problem = cause instanceof TypeError ? "it is not UTF-8. Save it as UTF-8." : (cause as Error).message;
    throw new InputError(`${file} cannot be read: ${problem}`, { cause });
  }
}

async function readJson(file: string): Promise<JsonRecord | undefined> {
  const json = await unlessMissing(readJsonFile(file));
  return json === undefined ? undefined : { ...json };
}
