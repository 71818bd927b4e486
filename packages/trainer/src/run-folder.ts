import { existsSync, realpathSync } from "node:fs";
import { mkdtemp, rename } from "node:fs/promises";
import { basename, dirname, join, resolve, sep } from "node:path";
import { InputError } from "@offramp/checkpoint";
import { ASSESSMENT_FILE } from "./assessment/assessment-file.js";
import { TIMELINE_FILE } from "./records/timeline.js";

/** What a run writes in its folder, besides run.json. */
export const OUTPUTS: readonly string[] = [
  "checkpoints",
  "model",
  "metrics.jsonl",
  "report.html",
  "tensorboard",
  ASSESSMENT_FILE,
  TIMELINE_FILE,
];

export const EXIT_FILES: readonly string[] = ["exits.json", "exits.safetensors"];

export function modelFilesOf(hasExits: boolean): string[] {
  const names = [
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
  ];
  return hasExits ? [...names, ...EXIT_FILES] : names;
}

/** Moves the outputs into a new folder, which it names, so that starting again destroys nothing that could be saved. */
export async function setOutputsAside(folder: string): Promise<string> {
  const aside = await mkdtemp(join(folder, "damaged-"));
  for (const name of OUTPUTS) if (existsSync(join(folder, name))) await rename(join(folder, name), join(aside, name));
  return aside;
}

export function checkIsNotData(folder: string, settings: { data?: string[]; valData?: string[] }): void {
  if ([...(settings.data ?? []), ...(settings.valData ?? [])].some((path) => resolve(path) === resolve(folder))) {
    throw new InputError(`${folder} is the data, and a run needs a folder of its own. Choose another --out.`);
  }
}

/** Follows the links in as much of it as exists. */
function realPathOf(path: string): string {
  return existsSync(path) || dirname(path) === path
    ? realpathSync(path)
    : join(realPathOf(dirname(path)), basename(path));
}

export function checkIsOutside(folder: string, baseFolder: string): void {
  if ((realPathOf(folder) + sep).startsWith(realPathOf(baseFolder) + sep)) {
    throw new InputError(`${folder} is in the model's own folder, which is never written to. Choose another --out.`);
  }
}
