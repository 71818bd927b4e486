import type { DeviceName } from "../bench/options.js";
import { type Case, GPU_CASES } from "../bench/train-cases.js";

export type CaseName = keyof typeof GPU_CASES;

/** On the CPU, which only rehearses the check, a small model of the same build stands in. */
export function caseFor(name: CaseName, device: DeviceName): Case {
  const real: Case = GPU_CASES[name];
  if (device !== "cpu") return real;
  const { settings } = real;
  const sizes = {
    layers: 2,
    hidden: 64,
    heads: 2,
    ffn: 128,
    vocabSize: 2048,
    ...(name === "llama-1b" && { kvHeads: 1 }),
  };
  const training = { ...settings.training, seqLength: 16 };
  return { ...real, settings: { ...settings, model: { ...settings.model, ...sizes }, training } };
}
