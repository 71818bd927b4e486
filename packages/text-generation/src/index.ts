export { type GenerationOptions, type GeneratorOptions, loadGenerator, type TextGenerator } from "./generator.js";
export type { Prompt } from "./prompt.js";
export type { GeneratedToken, Generation, PromptToken, ScoredToken } from "./results.js";
