import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { checkFormatVersion, InputError, readJsonFile } from "@offramp/checkpoint";
import { EarlyExitModel, exitLayoutSchema } from "@offramp/early-exit";
import type { Ops } from "@offramp/kernels";
import { loadTokenizer, type Tokenizer } from "@offramp/tokenizer";
import { z } from "zod";
import { familyNamed, familyOf, placementIn } from "./families/index.js";
import { type Placer, readWeights, writeWeights } from "./weights.js";

const EXITS_FORMAT_VERSION = 1;

const underOwnName: Placer = (name) => ({ names: [name] });

const endTokensSchema = z.object({ eos_token_id: z.union([z.int(), z.array(z.int())]).nullish() });

function parse<Output>(schema: z.ZodType<Output>, json: unknown, path: string): Output {
  const { data, error } = schema.safeParse(json);
  if (!error) return data;
  const problems = error.issues.map((issue) => `${issue.path.join(".") || "its content"}: ${issue.message}`);
  throw new InputError(`Offramp cannot use ${path}. ${problems.join("; ")}.`);
}

async function writeJson(path: string, json: unknown): Promise<void> {
  await writeFile(path, `${JSON.stringify(json, null, 2)}\n`);
}

/** Fills an existing folder with a model that transformers loads as it is, and with our exits beside it. */
export async function saveModel(folder: string, ops: Ops, model: EarlyExitModel, tokenizer: Tokenizer): Promise<void> {
  const family = familyOf(model.config);
  const tokens = {
    bos_token_id: tokenizer.beginOfTextId ?? tokenizer.endOfTextId,
    eos_token_id: tokenizer.endOfTextId,
  };
  const config = { model_type: family.modelType, ...family.toJson(model.config), ...tokens, torch_dtype: "float32" };
  await writeJson(join(folder, "config.json"), config);
  // Rows of the embedding beyond the tokenizer's last id stand for no text.
  const unused = Array.from(
    { length: model.config.vocabSize - tokenizer.vocabSize },
    (_, at) => tokenizer.vocabSize + at,
  );
  await writeJson(join(folder, "generation_config.json"), {
    ...tokens,
    ...(unused.length > 0 && { suppress_tokens: unused }),
  });
  await tokenizer.save(folder);
  const { backbone, exitParameters, layout } = model;
  await writeWeights(join(folder, "model.safetensors"), ops, backbone.parameters, (name) => placementIn(family, name));
  if (layout.layers.length === 0) return;
  await writeJson(join(folder, "exits.json"), { formatVersion: EXITS_FORMAT_VERSION, ...layout });
  await writeWeights(join(folder, "exits.safetensors"), ops, exitParameters, underOwnName);
}

/** Fills `model`, which must have the folder's shape. */
export async function loadWeights(folder: string, ops: Ops, model: EarlyExitModel): Promise<void> {
  const family = familyOf(model.config);
  const place: Placer = (name) => placementIn(family, name);
  await readWeights(join(folder, "model.safetensors"), ops, model.backbone.parameters, place, {
    optionalPrefix: family.prefix,
    unwanted: place(`layers.${model.config.layers + 1}.attention.norm.weight`).names,
  });
  if (model.exitParameters.length === 0) return;
  await readWeights(join(folder, "exits.safetensors"), ops, model.exitParameters, underOwnName);
}

export interface LoadedModel {
  readonly model: EarlyExitModel;
  readonly tokenizer: Tokenizer;
  /** Every id that the config, the generation config or the tokenizer says ends a text. */
  readonly endTokens: ReadonlySet<number>;
}

/** Reads a model folder: a Hugging Face one, with or without our exits. */
export async function loadModel(folder: string, ops: Ops): Promise<LoadedModel> {
  const read = async <Output>(name: string, schema: z.ZodType<Output>): Promise<Output> =>
    parse(schema, await readJsonFile(join(folder, name)), join(folder, name));
  const has = (name: string): boolean => existsSync(join(folder, name));

  const { model_type } = await read("config.json", z.object({ model_type: z.string() }));
  const config = await read("config.json", familyNamed(model_type, join(folder, "config.json")).schema);
  if (has("exits.json")) {
    const { formatVersion } = await read("exits.json", z.looseObject({}));
    checkFormatVersion(join(folder, "exits.json"), formatVersion, EXITS_FORMAT_VERSION);
  }
  const model = new EarlyExitModel(config, has("exits.json") ? await read("exits.json", exitLayoutSchema) : undefined);

  const tokenizer = await loadTokenizer(folder);
  if (tokenizer.vocabSize > config.vocabSize) {
    throw new InputError(
      `The tokenizer in ${folder} has ${tokenizer.vocabSize} tokens, but the model only ${config.vocabSize}. ` +
        "The folder's files do not belong together.",
    );
  }
  const declared = await Promise.all(
    ["config.json", "generation_config.json"].filter(has).map((name) => read(name, endTokensSchema)),
  );
  const endTokens = [...declared.map((json) => json.eos_token_id), tokenizer.endOfTextId].flatMap((ids) => ids ?? []);

  try {
    await loadWeights(folder, ops, model);
  } catch (error) {
    model.dispose();
    throw error;
  }
  return { model, tokenizer, endTokens: new Set(endTokens) };
}
