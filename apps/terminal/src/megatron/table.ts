import type { Alias } from "./alias.js";
import { EXIT_ALIASES } from "./exits.js";
import { FILE_ALIASES } from "./files.js";
import { MODEL_ALIASES } from "./model.js";
import { RUNNING_ALIASES } from "./running.js";
import { TRAINING_ALIASES } from "./training.js";

/** EE-LLM's and Megatron's flags. They are read in this order, so a row may use what earlier ones have set. */
export const ALIASES: readonly Alias[] = [
  ...MODEL_ALIASES,
  ...FILE_ALIASES,
  ...TRAINING_ALIASES,
  ...EXIT_ALIASES,
  ...RUNNING_ALIASES,
];
