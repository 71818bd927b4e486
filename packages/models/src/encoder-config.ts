// What a folder's settings say about a model that gives a vector for each text: an embedder, a reranker or a classifier.
import { join } from "node:path";
import { InputError } from "@offramp/base";
import type { DenseSpec, PooledHead } from "@offramp/early-exit";
import type { TransformerConfig } from "@offramp/transformer";
import { z } from "zod";
import { CLASSIFIER_CLASS, ENCODER_FAMILIES, type EncoderFamily } from "./families/encoders.js";
import { type Family, size } from "./families/family.js";
import { FAMILIES } from "./families/index.js";
import { foldersOf, type LocatedModel } from "./located-model.js";
import { identitySchema, readConfigAmong } from "./model-config.js";
import { ModelFiles } from "./model-files.js";
import {
  checkModules,
  denseSchema,
  poolingSchema,
  readModules,
  readTextRules,
  type SentenceModule,
  type TextRules,
} from "./sentence-files.js";

export type ModelKind = "generator" | "embedder" | "reranker" | "classifier";

const labelsSchema = z
  .object({
    id2label: z.record(z.string(), z.coerce.string()).nullish(),
    num_labels: size.max(1e6).default(2),
    problem_type: z.enum(["regression", "single_label_classification", "multi_label_classification"]).nullish(),
  })
  .transform(({ id2label, num_labels, problem_type }) => {
    const length = id2label ? Object.keys(id2label).length : num_labels;
    return { problem_type, id2label: Array.from({ length }, (_, id) => (id2label ? id2label[id] : `LABEL_${id}`)) };
  })
  .refine(({ id2label }) => id2label.length > 0 && new Set([...id2label, undefined]).size > id2label.length, {
    path: ["id2label"],
    error: "it must have a different label for each id from 0",
  })
  .refine(({ id2label, problem_type }) => problem_type !== "regression" || id2label.length === 1, {
    path: ["problem_type"],
    error: "a regression may have only one output",
  })
  .transform(({ id2label, problem_type }) => ({
    labels: id2label as string[],
    isMultiLabel: problem_type === "multi_label_classification",
  }));

export async function kindIn(files: ModelFiles): Promise<ModelKind> {
  if (!files.has("config.json")) return "generator";
  if ((await readModules(files)).some(({ type }) => type === "Pooling")) return "embedder";
  const { model_type: modelType, architectures } = await files.json("config.json", identitySchema);
  const isOfType = (family: Family): boolean => family.modelType === modelType;
  if (!ENCODER_FAMILIES.some(isOfType)) return "generator";
  if (architectures?.some((name) => name.endsWith(CLASSIFIER_CLASS)))
    return (await files.json("config.json", labelsSchema)).labels.length === 1 ? "reranker" : "classifier";
  const languageModels = FAMILIES.find(isOfType)?.classes;
  return languageModels && (architectures ?? []).every((name) => languageModels.includes(name))
    ? "generator"
    : "embedder";
}

/** What a model is for, going by its settings alone. One that Offramp cannot read counts as a generator. */
export async function kindOf(located: LocatedModel): Promise<ModelKind> {
  return kindIn(await ModelFiles.open(foldersOf(located).base));
}

export interface EncoderConfig extends TextRules {
  readonly kind: ModelKind;
  readonly family: Family;
  readonly config: TransformerConfig;
  readonly firstPosition: number;
  /** A dense layer with a `folder` has its own file of weights there. */
  readonly head: Omit<PooledHead, "dense"> & {
    readonly dense: readonly (DenseSpec & { readonly folder?: string })[];
  };
  /** Whether the model's own files say how it pools. */
  readonly statesPooling: boolean;
  readonly poolsPrompt: boolean;
  readonly normalizes: boolean;
  /** A classifier's, one for each output. */
  readonly labels: readonly string[];
  readonly isMultiLabel: boolean;
}

type HeadConfig = Pick<EncoderConfig, "head"> & Partial<EncoderConfig>;

async function classifierHead(files: ModelFiles, family: EncoderFamily, hidden: number): Promise<HeadConfig> {
  const { labels, isMultiLabel } = await files.json("config.json", labelsSchema);
  const shared = { inputs: hidden, biased: true };
  const dense = [
    { ...shared, name: "pooler", outputs: hidden, activation: family.poolerActivation },
    { ...shared, name: "classifier", outputs: labels.length },
  ];
  return { head: { pooling: ["cls"], dense, givesLogits: true }, labels, isMultiLabel };
}

async function embedderHead(
  files: ModelFiles,
  [, pooler, ...rest]: readonly SentenceModule[],
  { hidden, objective }: TransformerConfig,
): Promise<HeadConfig> {
  // These are sentence-transformers' own defaults.
  if (!pooler)
    return { head: { pooling: [objective === "masks" ? "mean" : "lasttoken"], dense: [] }, statesPooling: false };
  const { pooling, poolsPrompt } = await files.json(join(pooler.path, "config.json"), poolingSchema);
  const dense: (DenseSpec & { folder: string })[] = [];
  for (const { path: folder } of rest.filter(({ type }) => type === "Dense")) {
    const schema = denseSchema(dense.at(-1)?.outputs ?? pooling.length * hidden);
    dense.push({ ...(await files.json(join(folder, "config.json"), schema)), name: `dense.${dense.length}`, folder });
  }
  return { head: { pooling, dense }, poolsPrompt, normalizes: rest.at(-1)?.type === "Normalize" };
}

/** Also reads a language model, as an embedder. */
export async function readEncoderConfig(files: ModelFiles): Promise<EncoderConfig> {
  const [kind, modules] = [await kindIn(files), await readModules(files)];
  checkModules(files, modules);
  const decoders = FAMILIES.filter(({ modelType }) => !["bert", "offramp_glm"].includes(modelType));
  const { family, config } = await readConfigAmong(files, [...ENCODER_FAMILIES, ...decoders], "an encoder");
  const encoder = ENCODER_FAMILIES.find((candidate) => candidate === family);
  const firstPosition = encoder?.firstPosition ? await files.json("config.json", encoder.firstPosition) : 0;
  if (firstPosition >= config.maxPositions)
    throw new InputError(`${join(files.folder, "config.json")} has no positions beyond its pad_token_id. Correct it.`);
  const classifies = encoder && (kind === "classifier" || kind === "reranker");
  return {
    ...{ kind, family, config, firstPosition },
    ...{ statesPooling: true, poolsPrompt: true, normalizes: false, labels: [], isMultiLabel: false },
    ...(await readTextRules(files, config.maxPositions - firstPosition, config.secondPositions ?? 0)),
    ...(await (classifies ? classifierHead(files, encoder, config.hidden) : embedderHead(files, modules, config))),
  };
}
