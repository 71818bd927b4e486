import type { EmbeddingModelV3, EmbeddingModelV3Result, RerankingModelV3, SharedV3Warning } from "@ai-sdk/provider";
import {
  type Embedder,
  type EncoderOptions,
  loadEmbedder,
  loadReranker,
  type Reranker,
} from "@offramp/text-generation";
import { sharedModel } from "./shared-models.js";

export type EncoderModelOptions = Omit<EncoderOptions, "signal">;

/** A model of the SDK's, whose `load` gives what its calls share. */
export type WithLoad<Model, Loaded> = Model & { load(signal?: AbortSignal): Promise<Loaded> };

type Reranked = Awaited<ReturnType<RerankingModelV3["doRerank"]>>;

function warningsOf(truncated: readonly number[], { contextLength }: Embedder | Reranker): SharedV3Warning[] {
  if (truncated.length === 0) return [];
  return [{ type: "other", message: `The inputs at ${truncated.join(", ")} were cut to ${contextLength} tokens.` }];
}

export function embeddingModel(modelId: string, options?: EncoderModelOptions): WithLoad<EmbeddingModelV3, Embedder> {
  const load = (signal?: AbortSignal): Promise<Embedder> =>
    sharedModel(["embedder", modelId, options ?? {}], () => loadEmbedder(modelId, options), signal);
  return {
    ...{ specificationVersion: "v3", provider: "offramp", modelId, load },
    // The embedder makes its own batches.
    ...{ maxEmbeddingsPerCall: Number.POSITIVE_INFINITY, supportsParallelCalls: true },
    async doEmbed({ values, providerOptions, abortSignal: signal }): Promise<EmbeddingModelV3Result> {
      const embedder = await load(signal);
      const { embeddings, tokens, truncated } = await embedder.embed(values, { ...providerOptions?.offramp, signal });
      return {
        embeddings: embeddings.map((embedding) => Array.from(embedding)),
        usage: { tokens },
        warnings: warningsOf(truncated, embedder),
      };
    },
  };
}

export function rerankingModel(modelId: string, options?: EncoderModelOptions): WithLoad<RerankingModelV3, Reranker> {
  const load = (signal?: AbortSignal): Promise<Reranker> =>
    sharedModel(["reranker", modelId, options ?? {}], () => loadReranker(modelId, options), signal);
  return {
    ...{ specificationVersion: "v3", provider: "offramp", modelId, load },
    async doRerank({ query, documents, topN, providerOptions, abortSignal: signal }): Promise<Reranked> {
      const reranker = await load(signal);
      const texts = documents.type === "text" ? documents.values : documents.values.map((one) => JSON.stringify(one));
      const { results, truncated } = await reranker.rerank(query, texts, { topN, ...providerOptions?.offramp, signal });
      return {
        ranking: results.map(({ index, score }) => ({ index, relevanceScore: score })),
        warnings: warningsOf(truncated, reranker),
      };
    },
  };
}
