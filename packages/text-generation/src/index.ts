export { type ChoiceOptions, type Chosen, choiceSettings } from "./choices/settings.js";
export { UNFILTERED } from "./defaults.js";
export type { Footprint } from "./footprint.js";
export {
  type GenerationOptions,
  type GeneratorOptions,
  generatorOptionsIn,
  loadGenerator,
  type TextGenerator,
} from "./generator.js";
export { measureModel } from "./measure-model.js";
export type { Format, JsonSchema } from "./grammar/format.js";
export type { StandardSchema } from "./grammar/schema-option.js";
export type { Prompt } from "./prompt.js";
export type { GeneratedToken, Generation, PromptToken, ScoredToken } from "./results.js";
export { bytesOf, engineSettings, generationSettings, silenceSetting } from "./settings.js";
