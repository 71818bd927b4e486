// The files that sentence-transformers keeps beside a transformers model.
import { join } from "node:path";
import { InputError } from "@offramp/base";
import type { DenseSpec, Pooling } from "@offramp/early-exit";
import { z } from "zod";
import { fixed, size, unused } from "./families/family.js";
import { MODULE_FOLDER } from "./hub/model-id.js";
import type { ModelFiles } from "./model-files.js";
import { POOLINGS } from "./settings.js";
import { parseFile } from "./settings-json.js";

export const MODULES_FILE = "modules.json";
const [TEXT_FILE, PROMPTS_FILE] = ["sentence_bert_config.json", "config_sentence_transformers.json"];
export const SENTENCE_SETTINGS: readonly string[] = [TEXT_FILE, PROMPTS_FILE];

export interface SentenceModule {
  /** The name of a class of sentence-transformers' own, and otherwise the whole path of the class. */
  readonly type: string;
  readonly path: string;
}

const modulesSchema = z.array(
  z.object({
    type: z.string().transform((type) => type.replace(/^sentence_transformers\.(.*\.)?/, "")),
    path: z.string(),
  }),
);

export async function readModules(files: ModelFiles): Promise<SentenceModule[]> {
  return files.has(MODULES_FILE) ? files.json(MODULES_FILE, modulesSchema) : [];
}

/** Refuses any but a transformer alone, or with a pooling, any dense layers and perhaps a normalising. */
export function checkModules(files: ModelFiles, modules: readonly SentenceModule[]): void {
  const path = join(files.folder, MODULES_FILE);
  const types = modules.map(({ type }) => type).join(", ");
  if (!/^(Transformer(, Pooling(, Dense)*(, Normalize)?)?)?$/.test(types)) {
    throw new InputError(
      `${path} has the modules ${types}. Use a model whose modules Offramp runs: Transformer, Pooling, and then any ` +
        "Dense and Normalize.",
    );
  }
  const stray = modules.find((module, at) => (at === 0 ? module.path !== "" : !MODULE_FOLDER.test(module.path)));
  if (stray) {
    throw new InputError(
      `${path} puts its ${stray.type} in ${JSON.stringify(stray.path)}, which is not where sentence-transformers ` +
        "writes it. Load the model with sentence-transformers, and save it again.",
    );
  }
}

const POOLING_FLAGS: Readonly<Record<Pooling, string>> = {
  cls: "pooling_mode_cls_token",
  max: "pooling_mode_max_tokens",
  mean: "pooling_mode_mean_tokens",
  mean_sqrt_len_tokens: "pooling_mode_mean_sqrt_len_tokens",
  weightedmean: "pooling_mode_weightedmean_tokens",
  lasttoken: "pooling_mode_lasttoken",
};

export const poolingSchema: z.ZodType<{ pooling: Pooling[]; poolsPrompt: boolean }> = z
  .looseObject({
    pooling_mode: z.union([z.enum(POOLINGS), z.array(z.enum(POOLINGS)).min(1)], `use ${POOLINGS.join(", ")}`).nullish(),
    include_prompt: z.boolean().default(true),
  })
  .transform((json) => {
    const flagged = POOLINGS.filter((mode) => json[POOLING_FLAGS[mode]]);
    const pooling = [json.pooling_mode ?? (flagged.length > 0 ? flagged : ("mean" as const))].flat();
    return { pooling, poolsPrompt: json.include_prompt };
  });

const DENSE_ACTIVATIONS = {
  "torch.nn.modules.activation.Tanh": "tanh",
  "torch.nn.modules.activation.ReLU": "relu",
  "torch.nn.modules.linear.Identity": undefined,
} as const;

export const denseSchema = (inputs: number): z.ZodType<Omit<DenseSpec, "name">> =>
  z
    .object({
      in_features: z.literal(inputs, `the module before it gives ${inputs}`),
      out_features: size,
      bias: z.boolean().default(true),
      activation_function: z
        .enum(Object.keys(DENSE_ACTIVATIONS) as (keyof typeof DENSE_ACTIVATIONS)[])
        .default("torch.nn.modules.activation.Tanh"),
      module_input_name: z.literal("sentence_embedding").nullish(),
      module_output_name: z.literal("sentence_embedding").nullish(),
      use_residual: fixed(false),
    })
    .transform(({ out_features: outputs, bias: biased, activation_function: name }) => ({
      ...{ inputs, outputs, biased },
      activation: DENSE_ACTIVATIONS[name],
    }));

const UNSUPPORTED = [
  "model_args",
  "tokenizer_args",
  "config_args",
  "processing_kwargs",
  "query_length",
  "document_length",
  "query_expansion",
];
const textSchema = z.object({
  max_seq_length: size.nullish(),
  do_lower_case: z.boolean().nullish(),
  transformer_task: z.enum(["feature-extraction", "sequence-classification"]).nullish(),
  modality_config: z
    .strictObject(
      { text: z.object({ method: z.literal("forward"), method_output_name: z.enum(["last_hidden_state", "logits"]) }) },
      "only plain text is supported",
    )
    .nullish(),
  ...Object.fromEntries(UNSUPPORTED.map((name) => [name, unused("it is not supported")])),
});

const promptsSchema = z
  .object({
    prompts: z.record(z.string(), z.string().nullable()).nullish(),
    default_prompt_name: z.string().nullish(),
    truncate_dim: size.nullish(),
  })
  .refine(({ prompts, default_prompt_name: name }) => !name || Object.hasOwn(prompts ?? {}, name), {
    path: ["default_prompt_name"],
    error: "it is not among the prompts",
  });

const tokenizerSchema = z.object({
  model_max_length: z.number().min(1).nullish(),
  truncation_side: z.enum(["left", "right"]).default("right"),
  model_input_names: z.array(z.string()).nullish(),
});

/** How a model's texts are made ready. */
export interface TextRules {
  /** The most tokens of a text, special ones included. */
  readonly contextLength: number;
  readonly lowerCase: boolean;
  /** By name: what is put before a text, such as "query: ". */
  readonly prompts: Readonly<Record<string, string>>;
  readonly defaultPromptName: string | undefined;
  /** How many of an embedding's numbers are kept by default, if not all. */
  readonly dimensions: number | undefined;
  readonly truncationSide: "left" | "right";
  /** Whether the model is told which text of a pair each token is from. */
  readonly takesTypeIds: boolean;
}

export async function readTextRules(files: ModelFiles, positions: number, tokenTypes: number): Promise<TextRules> {
  const read = async <Output>(name: string, schema: z.ZodType<Output>): Promise<Output> =>
    files.has(name) ? files.json(name, schema) : parseFile(schema, {}, name);
  const text = await read(TEXT_FILE, textSchema);
  const { prompts, default_prompt_name, truncate_dim } = await read(PROMPTS_FILE, promptsSchema);
  const tokenizer = await read("tokenizer_config.json", tokenizerSchema);
  return {
    contextLength: Math.min(positions, Math.floor(text.max_seq_length ?? tokenizer.model_max_length ?? positions)),
    lowerCase: text.do_lower_case ?? false,
    prompts: Object.fromEntries(Object.entries(prompts ?? {}).map(([name, prompt]) => [name, prompt ?? ""])),
    defaultPromptName: default_prompt_name || undefined,
    dimensions: truncate_dim ?? undefined,
    truncationSide: tokenizer.truncation_side,
    takesTypeIds: tokenTypes > 1 && (tokenizer.model_input_names?.includes("token_type_ids") ?? true),
  };
}
