import { InputError } from "@offramp/checkpoint";
import type { TransformerConfig } from "@offramp/transformer";
import type { Family, Placement } from "./family.js";
import { gpt2 } from "./gpt2.js";
import { llama } from "./llama.js";

const FAMILIES: readonly Family[] = [gpt2, llama];

export function familyNamed(modelType: string, path: string): Family {
  const family = FAMILIES.find((candidate) => candidate.modelType === modelType);
  if (family) return family;
  const known = FAMILIES.map((candidate) => candidate.modelType).join(" and ");
  throw new InputError(`${path} has the model_type "${modelType}". Offramp reads ${known} models.`);
}

export function familyOf(config: TransformerConfig): Family {
  const family = FAMILIES.find((candidate) => candidate.describes(config));
  if (!family) throw new InputError("No Hugging Face architecture matches this model's config, so it cannot be saved.");
  return family;
}

/** Where transformers keeps a backbone parameter. Its layers count from 0, and ours from 1. */
export function placementIn(family: Family, parameterName: string): Placement {
  const [, module = "", kind] = /^(.*)\.(weight|bias)$/.exec(parameterName) ?? [];
  const layer = Number(/\d+/.exec(module)?.[0]);
  const { names, transposed } = family.modules[module.replace(/\d+/, "N")] as Placement;
  return {
    names: names.map((name) => `${name.replace(".N.", `.${layer - 1}.`)}.${kind}`),
    transposed: transposed && kind === "weight",
  };
}
