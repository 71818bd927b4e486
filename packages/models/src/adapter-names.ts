// What PEFT calls an adapter's files and tensors.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { WHOLE_WEIGHTS } from "./weight-files.js";

export const ADAPTER_CONFIG = "adapter_config.json";
export const ADAPTER_WEIGHTS = "adapter_model.safetensors";
/** Ours, since PEFT's config has no place for the base's hash. */
export const ADAPTER_BASE_FILE = "offramp_adapter.json";

const TENSOR_NAME = /^base_model\.model\.(.+)\.lora_[AB]\.weight$/;

/** `module` is a matrix's name in transformers, without ".weight". */
export function tensorNamesOf(module: string): { down: string; up: string } {
  return { down: `base_model.model.${module}.lora_A.weight`, up: `base_model.model.${module}.lora_B.weight` };
}

export const moduleOf = (tensorName: string): string | undefined => TENSOR_NAME.exec(tensorName)?.[1];

/** A model that has been merged is often saved beside its adapter, and must not get it twice. */
export function isAdapter(folder: string): boolean {
  const has = (name: string): boolean => existsSync(join(folder, name));
  return has(ADAPTER_CONFIG) && !WHOLE_WEIGHTS.some(has);
}
