import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT: string = fileURLToPath(new URL("../..", import.meta.url));
export const OFFRAMP: string = join(ROOT, "apps", "cli", "bin", "offramp.js");

/** The pretrained models that benchmarks and soak checks download. */
export const REAL_MODELS: readonly string[] = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"];
