// Models with a classifier's head. A reranker is one that scores a query and a document, read as a pair.

import { InputError, parseOrRefuse, refuseIf } from "@offramp/base";
import type { LocatedModel } from "@offramp/models";
import { z } from "zod";
import type { Findings } from "./encoder/exits.js";
import { rerankSettings, truncateSetting } from "./encoder/settings.js";
import { callOptions, type Encoder, type EncoderOptions, listOf, openEncoder, type Usage } from "./encoder-link.js";
import { loadingSchema } from "./loading-options.js";
import { promptExitSettings } from "./prompt-exit-settings.js";

/** For tuning exits: every layer runs, and each result has its pooled `features` at these. */
const record = z.array(z.int().min(1)).readonly().optional();
const classifySchema = z.strictObject({ truncate: truncateSetting, ...promptExitSettings, ...callOptions, record });
const rerankSchema = z.strictObject({ ...rerankSettings, ...callOptions, record });

export type ClassifyOptions = z.input<typeof classifySchema>;
export type RerankOptions = z.input<typeof rerankSchema>;

interface Answer {
  /** The layer whose exit answered, or null for the full model. */
  readonly exit: number | null;
  /** With `record`. */
  readonly features?: Float32Array[];
}

export interface Classification extends Answer {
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
  /**
   * Best first. The score is the model's logit or, if it has two labels, the second's less the first's. That of a
   * document which left at an exit is an estimate, and never above those of the best `topN`, which always take every layer.
   */
  readonly results: (Answer & { readonly index: number; readonly score: number })[];
}

export interface Reranker extends Encoder {
  rerank(query: string, documents: readonly string[], options?: RerankOptions): Promise<Ranking>;
}

const isText = (input: unknown): input is string => typeof input === "string";
const isTextOrPair = (input: unknown): boolean =>
  isText(input) || (Array.isArray(input) && input.length === 2 && input.every(isText));

function answerIn({ early, features }: Findings, at: number): Answer {
  return { exit: early[at]?.exit ?? null, ...(features[at] && { features: features[at] }) };
}

/** Opens a sequence classifier of BERT's family, from a folder or a Hugging Face id. */
export async function loadClassifier(model: LocatedModel, options: EncoderOptions = {}): Promise<Classifier> {
  const { encoder, facts, read } = await openEncoder(model, "classifier", parseOrRefuse(loadingSchema, options));
  const { labels, isMultiLabel } = facts;
  function classificationOf(vector: readonly number[]): Omit<Classification, "exit"> {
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
      const { vectors, usage, ...findings } = await read(
        list.map((input) => (isText(input) ? input : { first: input[0], second: input[1] })),
        { ...parseOrRefuse(classifySchema, given), noun: "Input", use: "classifier" },
      );
      const results = vectors.map((vector, at) => ({
        ...classificationOf(findings.early[at]?.outputs ?? [...vector]),
        ...answerIn(findings, at),
      }));
      return { results, ...usage };
    },
  };
}

/** Opens a cross-encoder of BERT's family, from a folder or a Hugging Face id. */
export async function loadReranker(model: LocatedModel, options: EncoderOptions = {}): Promise<Reranker> {
  const { encoder, facts, read } = await openEncoder(model, "reranker", parseOrRefuse(loadingSchema, options));
  if (facts.width > 2) {
    await encoder.dispose();
    throw new InputError(`${model} has ${facts.width} labels, so it gives no one score. Use a model with one or two.`);
  }
  return {
    ...encoder,
    async rerank(query: string, documents: readonly string[], given: RerankOptions = {}): Promise<Ranking> {
      const settings = parseOrRefuse(rerankSchema, given);
      refuseIf(!isText(query), "The query is not a text.");
      const pairs = listOf<string>(documents, isText, "a text").map((second) => ({ first: query, second }));
      const { vectors, usage, ...findings } = await read(pairs, { ...settings, noun: "Document", use: "reranker" });
      const scored = vectors.map(([first = 0, second], index) => ({
        index,
        score: findings.early[index]?.outputs[0] ?? (second === undefined ? first : second - first),
        ...answerIn(findings, index),
      }));
      const byScore = (one: { score: number }, other: { score: number }): number => other.score - one.score;
      const whole = scored.filter(({ exit }) => exit === null).sort(byScore);
      const bar = whole[(settings.topN ?? facts.top ?? 1) - 1]?.score as number;
      const early = scored.filter(({ exit }) => exit !== null).sort(byScore);
      const all = [...whole, ...early.map((result) => ({ ...result, score: Math.min(result.score, bar) }))];
      return { results: all.sort(byScore).slice(0, settings.topN), ...usage };
    },
  };
}
