import type { LoraConfig } from "@offramp/models/settings";
import type { ParsedFinetuning } from "./finetuning.js";

/** At the usual rank of 16, both multiply by 2. With alpha fixed, the best learning rate hardly depends on the rank. */
const USUAL_ALPHA = { plain: 32, rankStabilised: 8 };

export function completeLora(lora: NonNullable<ParsedFinetuning["lora"]>): LoraConfig {
  return { ...lora, alpha: lora.alpha ?? USUAL_ALPHA[lora.rankStabilised ? "rankStabilised" : "plain"] };
}
