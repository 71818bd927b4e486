export { UNFILTERED } from "./defaults.js";
export {
  type GenerationOptions,
  type GeneratorOptions,
  generatorOptionsIn,
  loadGenerator,
  type TextGenerator,
} from "./generator.js";
export type { Prompt } from "./prompt.js";
export type { GeneratedToken, Generation, PromptToken, ScoredToken } from "./results.js";
export { engineSettings, generationSettings, silenceSetting } from "./settings.js";
