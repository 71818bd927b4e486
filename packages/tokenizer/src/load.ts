import { readFile, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Definition } from "./definition.js";
import { InputError } from "./errors.js";
import { type JsonObject, resolveSpecialTokens } from "./special-tokens.js";
import { createTokenizer, type Tokenizer } from "./tokenizer.js";

/** Loads a tokenizer.json, or the one in a folder, with the settings in the files beside it. */
export async function loadTokenizer(path: string): Promise<Tokenizer> {
  const status = await stat(path).catch(() => undefined);
  if (!status) throw new InputError(`${path} does not exist. Give a tokenizer.json file, or a folder that holds one.`);
  const file = status.isDirectory() ? join(path, "tokenizer.json") : path;
  const json = await readJson(file);
  if (!json) {
    throw new InputError(
      `${path} has no tokenizer.json. transformers writes one from the older formats: ` +
        "AutoTokenizer.from_pretrained(folder).save_pretrained(folder).",
    );
  }
  if (!(json.model as JsonObject | undefined)?.vocab) {
    throw new InputError(`${file} is not a tokenizer.json: it has no model.vocab. Give that file, or its folder.`);
  }

  const beside = (name: string): string => join(dirname(file), name);
  const tokenizerConfig = await readJson(beside("tokenizer_config.json"));
  const chatTemplate =
    (await readText(beside("chat_template.jinja"))) ||
    tokenizerConfig?.chat_template ||
    (await readJson(beside("chat_template.json")))?.chat_template;
  const companions = {
    tokenizerConfig: { ...tokenizerConfig, chat_template: chatTemplate },
    specialTokensMap: (await readJson(beside("special_tokens_map.json"))) ?? {},
    modelConfig: (await readJson(beside("config.json"))) ?? {},
  };
  const complete = {
    ...json,
    added_tokens: json.added_tokens ?? [],
    normalizer: json.normalizer ?? null,
    pre_tokenizer: json.pre_tokenizer ?? null,
    post_processor: json.post_processor ?? null,
    decoder: json.decoder ?? null,
  };
  try {
    const { definition, settings } = resolveSpecialTokens(complete as Definition, companions);
    return createTokenizer(definition, settings);
  } catch (cause) {
    const reason = (cause as Error).message;
    throw new InputError(`${file} cannot be used: ${reason}. Save it again with transformers.`, { cause });
  }
}

async function readText(file: string): Promise<string | undefined> {
  try {
    return new TextDecoder().decode(await readFile(file));
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw new InputError(`${file} cannot be read: ${(cause as Error).message}`, { cause });
  }
}

async function readJson(file: string): Promise<JsonObject | undefined> {
  const text = await readText(file);
  if (text === undefined) return undefined;
  if (text.startsWith("version https://git-lfs")) {
    throw new InputError(`${file} is a Git LFS pointer, not the file itself. Fetch it with \`git lfs pull\`.`);
  }
  try {
    return { ...JSON.parse(text) };
  } catch (cause) {
    throw new InputError(`${file} is not valid JSON. If it is damaged, download or save it again.`, { cause });
  }
}
