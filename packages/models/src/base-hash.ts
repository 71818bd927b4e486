import { createHash } from "node:crypto";
import type { EarlyExitModel } from "@offramp/early-exit";
import { layerSpecAfter, type TransformerConfig } from "@offramp/transformer";
import type { StoredPiece, StoredWeights } from "./stored-weights.js";

// Hashes are stored in exits.json. Any change to what goes into one makes every tuned model refuse its base.
const RUNS = 4;
const RUN_VALUES = 1024;

/** What decides the arithmetic and is not a tensor's shape. The context's length and dropout do not. */
function arithmeticOf(config: TransformerConfig): unknown[] {
  const { mixer, mlp } = layerSpecAfter(config, 0);
  const { heads, kvHeads } = mixer.heads;
  const scaling = Object.entries(mixer.rotary?.scaling ?? {}).sort(([one], [other]) => (one < other ? -1 : 1));
  return [heads, kvHeads, config.norm.kind, config.norm.epsilon, mixer.rotary?.base, scaling, mlp.activation.kind];
}

/** All of a small tensor. Of a large one, evenly spaced runs from its first value to its last. */
function sampleOf({ file, name, size }: StoredPiece): Promise<Float32Array>[] {
  if (size <= RUNS * RUN_VALUES) return [file.read(name)];
  return Array.from({ length: RUNS }, async (_, run) => {
    const values = new Float32Array(RUN_VALUES);
    await file.readInto(name, values, Math.floor((run * (size - RUN_VALUES)) / (RUNS - 1)));
    return values;
  });
}

/**
 * Tells a backbone from any other, and from a fine-tuned copy of itself, whatever files and float type hold its values.
 * It reads a few megabytes of a model of any size: training changes a tensor throughout, so a sample shows it.
 */
export async function hashBackbone({ config, backbone }: EarlyExitModel, weights: StoredWeights): Promise<string> {
  const hash = createHash("sha256").update(JSON.stringify(arithmeticOf(config)));
  for (const parameter of backbone.parameters.toSorted((one, other) => (one.name < other.name ? -1 : 1))) {
    hash.update(JSON.stringify([parameter.name, parameter.shape]));
    for (const values of await Promise.all(weights.piecesOf(parameter).flatMap(sampleOf))) hash.update(values);
  }
  return hash.digest("hex");
}
