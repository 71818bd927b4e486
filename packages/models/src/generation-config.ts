// A model's generation_config.json: the tokens that end a text, and how its makers would have it sampled.
import { join } from "node:path";
import { z } from "zod";
import { type ModelFiles, writeJson } from "./model-files.js";
import type { JsonObject } from "./settings-json.js";

const GENERATION_FILE = "generation_config.json";

/** Older models have no such file, and transformers then reads these from config.json. */
const FIELDS_IN_CONFIG =
  /^((bos|eos|pad)_token_id|do_sample|temperature|top_[kp]|min_p|repetition_penalty|max_new_tokens)$/;

const schema = z.looseObject({
  eos_token_id: z
    .union([z.int(), z.array(z.int())], "expected a token's id, or a list of them, without quotes")
    .nullish(),
});

/** Gives its fields, and the end tokens that it and config.json name. An adapter's file comes before its base's. */
export async function readGenerationConfig(
  files: ModelFiles,
  adapter?: ModelFiles,
): Promise<{ fields: JsonObject; endTokens: number[] }> {
  const config = await files.json("config.json", schema);
  const own = await [adapter, files].find((one) => one?.has(GENERATION_FILE))?.json(GENERATION_FILE, schema);
  // With this mark, transformers may make the file's content anew from config.json.
  const { _from_model_config: _, ...fields }: JsonObject =
    own ?? Object.fromEntries(Object.entries(config).filter(([name]) => FIELDS_IN_CONFIG.test(name)));
  return { fields, endTokens: [own, config].flatMap((json) => json?.eos_token_id ?? []) };
}

export function writeGenerationConfig(folder: string, fields: JsonObject, endTokens: Iterable<number>): Promise<void> {
  const ids = [...new Set(endTokens)];
  return writeJson(join(folder, GENERATION_FILE), { ...fields, eos_token_id: ids.length > 1 ? ids : ids[0] });
}
