import { type Line, numberAt } from "./alias.js";

/** A preset is a choice of model, so it is left alone. */
function modelDefaults(line: Line): Record<string, unknown> {
  if (line.value("preset")) return {};
  const hidden = numberAt(line, "model.hidden") ?? 0;
  // Megatron rounds 8/3 of the width down to a multiple of 64, and we round up.
  const ffn = line.value("model.arch") === "llama" && Math.floor((8 * hidden) / 3 / 64) * 64;
  return { "model.arch": "gpt2", "model.dropout": 0.1, "exits.layers": [], ...(ffn && { "model.ffn": ffn }) };
}

/** Where a Megatron training run that is told nothing differs from one of ours. */
export function trainingDefaults(line: Line): Record<string, unknown> {
  const microBatchSize = numberAt(line, "training.microBatchSize");
  const holdsOut = !["valData", "testData", "valFraction"].some(line.value);
  return {
    ...(line.command === "pretrain" && modelDefaults(line)),
    ...(line.command === "finetune" && { dropout: 0.1 }),
    ...(holdsOut && line.hasKey("split") && { split: [969, 30, 1] }),
    ...(microBatchSize && { "training.batchSize": microBatchSize * (numberAt(line, "parallel.data") ?? 1) }),
    "training.precision": "fp32",
    "training.seed": 1234,
    "optimizer.kind": "adamw",
    "optimizer.schedule": "linear",
    "optimizer.warmupSteps": 0,
    "optimizer.finalLrRatio": 0,
    "optimizer.weightDecay": 0.01,
    "optimizer.beta2": 0.999,
  };
}
