import type { Backend } from "@offramp/kernels";
import type { Keeping, TransformerConfig } from "@offramp/transformer";
import type { WholeConfig } from "./resolve.js";

/** Narrowing what is saved takes 4% of a step at width 256, and less in proportion as a model is wider. */
const LEAST_WIDTH_KEPT_NARROW = 768;

/** What the forward pass keeps. That changes what is rounded, so it follows from the settings alone. */
export function keepingOf(
  { hidden }: TransformerConfig,
  { training, lora }: WholeConfig,
  { name, precision }: Pick<Backend, "name" | "precision">,
): Keeping {
  if (training.recompute) return "input";
  const isNarrow = lora ? precision !== "fp32" : precision === "int8" && hidden >= LEAST_WIDTH_KEPT_NARROW;
  return isNarrow && name === "native" ? "narrow" : "all";
}
