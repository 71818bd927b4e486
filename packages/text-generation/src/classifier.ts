// Models with a classifier's head. A reranker is one that scores a query and a document, read as a pair.
import { InputError, parseOrRefuse, refuseIf } from "@offramp/base";
import { z } from "zod";
import { rerankSettings, truncateSetting } from "./encoder/settings.js";
import { callOptions, type Encoder, type EncoderOptions, listOf, openEncoder, type Usage } from "./encoder-link.js";
import { loadingSchema } from "./loading-options.js";

const classifySchema = z.strictObject({ truncate: truncateSetting, ...callOptions });
const rerankSchema = z.strictObject({ ...rerankSettings, ...callOptions });

export type ClassifyOptions = z.input<typeof classifySchema>;
export type RerankOptions = z.input<typeof rerankSchema>;

export interface Classification {
  /** The most likely label. */
  readonly choice: string;
  /** A softmax or, if the model has one label or allows several at once, a sigmoid for each. */
  readonly probabilities: Readonly<Record<string, number>>;
  /** In the order of `labels`. */
  readonly logits: number[];
}

export interface Classifier extends Encoder {
  readonly labels: readonly string[];
  /** An input is a text, or a pair of texts. */
  classify(
    inputs: string | readonly (string | readonly [string, string])[],
    options?: ClassifyOptions,
  ): Promise<Usage & { readonly results: Classification[] }>;
}

export interface Ranking extends Usage {
  /** Best first. The score is the model's logit or, if it has two labels, the second's less the first's. */
  readonly results: { readonly index: number; readonly score: number }[];
}

export interface Reranker extends Encoder {
  rerank(query: string, documents: readonly string[], options?: RerankOptions): Promise<Ranking>;
}

const isText = (input: unknown): input is string => typeof input === "string";
const isTextOrPair = (input: unknown): boolean =>
  isText(input) || (Array.isArray(input) && input.length === 2 && input.every(isText));

/** Opens a sequence classifier of BERT's family, from a folder or a Hugging Face id. */
export async function loadClassifier(model: string, options: EncoderOptions = {}): Promise<Classifier> {
  const { encoder, facts, read } = await openEncoder(model, "classifier", parseOrRefuse(loadingSchema, options));
  const { labels, isMultiLabel } = facts;
  function classificationOf(vector: Float32Array): Classification {
    const best = vector.reduce((most, logit) => Math.max(most, logit));
    const total = vector.reduce((sum, logit) => sum + Math.exp(logit - best), 0);
    const probabilityOf = (logit: number): number =>
      isMultiLabel || labels.length === 1 ? 1 / (1 + Math.exp(-logit)) : Math.exp(logit - best) / total;
    return {
      choice: labels[vector.indexOf(best)] as string,
      probabilities: Object.fromEntries(labels.map((label, id) => [label, probabilityOf(vector[id] as number)])),
      logits: [...vector],
    };
  }
  return {
    ...{ ...encoder, labels },
    async classify(inputs: unknown, given: ClassifyOptions = {}): ReturnType<Classifier["classify"]> {
      const list = listOf<string | [string, string]>(inputs, isTextOrPair, "a text or a pair of texts");
      const { vectors, ...usage } = await read(
        list.map((input) => (isText(input) ? input : { first: input[0], second: input[1] })),
        { ...parseOrRefuse(classifySchema, given), noun: "Input" },
      );
      return { results: vectors.map(classificationOf), ...usage };
    },
  };
}

/** Opens a cross-encoder of BERT's family, from a folder or a Hugging Face id. */
export async function loadReranker(model: string, options: EncoderOptions = {}): Promise<Reranker> {
  const { encoder, facts, read } = await openEncoder(model, "reranker", parseOrRefuse(loadingSchema, options));
  if (facts.width > 2) {
    await encoder.dispose();
    throw new InputError(`${model} has ${facts.width} labels, so it gives no one score. Use a model with one or two.`);
  }
  return {
    ...encoder,
    async rerank(query: string, documents: readonly string[], given: RerankOptions = {}): Promise<Ranking> {
      const { topN, ...settings } = parseOrRefuse(rerankSchema, given);
      refuseIf(!isText(query), "The query is not a text.");
      const pairs = listOf<string>(documents, isText, "a text").map((second) => ({ first: query, second }));
      const { vectors, ...usage } = await read(pairs, { ...settings, noun: "Document" });
      const scored = vectors.map(([first = 0, second], index) => ({
        index,
        score: second === undefined ? first : second - first,
      }));
      return { results: scored.sort((one, other) => other.score - one.score).slice(0, topN), ...usage };
    },
  };
}
