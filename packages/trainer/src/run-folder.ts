import { existsSync } from "node:fs";
import { mkdtemp, rename } from "node:fs/promises";
import { join } from "node:path";
import type { ExitConfig } from "@offramp/early-exit";
import { ASSESSMENT_FILE } from "./assessment/assessment-file.js";

/** What a run writes in its folder, besides run.json. */
export const OUTPUTS: readonly string[] = [
  "checkpoints",
  "model",
  "metrics.jsonl",
  "report.html",
  "tensorboard",
  ASSESSMENT_FILE,
];

export function isWholeModel(folder: string, exits: ExitConfig): boolean {
  const names = [
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
  ];
  if (exits.layers.length > 0) names.push("exits.json", "exits.safetensors");
  return names.every((name) => existsSync(join(folder, name)));
}

/** Moves the outputs into a new folder, which it names, so that starting again destroys nothing that could be saved. */
export async function setOutputsAside(folder: string): Promise<string> {
  const aside = await mkdtemp(join(folder, "damaged-"));
  for (const name of OUTPUTS) if (existsSync(join(folder, name))) await rename(join(folder, name), join(aside, name));
  return aside;
}
