import type { Family } from "./family.js";
import { gpt2 } from "./gpt2.js";

/** GPT-2's layers and names, and a second table of positions. It is ours: transformers' `glm` is another architecture. */
export const glm: Family = {
  ...gpt2,
  modelType: "offramp_glm",
  classes: ["OfframpGlmForBlankInfilling"],
  schema: gpt2.schema.transform((config) => ({
    ...config,
    modelType: "offramp_glm",
    objective: "blanks",
    secondPositions: config.maxPositions + 1,
  })),
  modules: { ...gpt2.modules, secondPositions: { names: ["transformer.block_positions"] } },
};
