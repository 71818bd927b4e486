export {
  type GeneratedToken,
  type Generation,
  type GenerationOptions,
  loadGenerator,
  type TextGenerator,
} from "./generator.js";
export { generationSettings } from "./sampling.js";
