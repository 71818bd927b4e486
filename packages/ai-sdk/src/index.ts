import { NoSuchModelError, type ProviderV3 } from "@ai-sdk/provider";
import { embeddingModel, rerankingModel } from "./encoder-models.js";
import { LanguageModel, type LanguageModelOptions } from "./language-model.js";
import { disposeModels } from "./shared-models.js";

export type { EncoderModelOptions } from "./encoder-models.js";
export type { LanguageModel, LanguageModelOptions };

/** A model is a run folder, a model folder or a Hugging Face id. It is loaded by its first call, and then shared. */
export interface OfframpProvider extends ProviderV3 {
  (model: string, options?: LanguageModelOptions): LanguageModel;
  languageModel(model: string, options?: LanguageModelOptions): LanguageModel;
  embeddingModel: typeof embeddingModel;
  rerankingModel: typeof rerankingModel;
  /** Fails any open call, and frees every model that the provider has loaded. A later call loads its model again. */
  dispose(): Promise<void>;
}

const languageModel = (model: string, options?: LanguageModelOptions): LanguageModel =>
  new LanguageModel(model, options);

export const offramp: OfframpProvider = Object.assign(languageModel, {
  ...({ specificationVersion: "v3" } as const),
  ...{ languageModel, embeddingModel, rerankingModel, dispose: disposeModels },
  imageModel(modelId: string): never {
    throw new NoSuchModelError({ modelId, modelType: "imageModel" });
  },
});
