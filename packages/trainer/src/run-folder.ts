import { existsSync, realpathSync, statSync } from "node:fs";
import { mkdtemp, rename, rm } from "node:fs/promises";
import { basename, dirname, join, resolve, sep } from "node:path";
import { fileError, InputError, removeLeftovers } from "@offramp/base";
import { checkIsOutsideRuns, refuseNewerExits } from "@offramp/models";
import { ASSESSMENT_FILE, readAssessment } from "./assessment/assessment-file.js";
import { readTimeline, TIMELINE_FILE } from "./records/timeline.js";

/** What a run writes in its folder, besides run.json. */
const OUTPUTS: readonly string[] = [
  "checkpoints",
  "model",
  "metrics.jsonl",
  "report.html",
  "tensorboard",
  ASSESSMENT_FILE,
  TIMELINE_FILE,
];

/** With one of these at its top, a folder opens as that model and not as a run. */
const MODEL_WEIGHTS = ["model.safetensors", "model.safetensors.index.json"];

/** Holds the weights for a moment, while samples are written with them. */
export const SAMPLING_FOLDER: string = ".sampling";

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
  try {
    const aside = await mkdtemp(join(folder, "damaged-"));
    for (const name of OUTPUTS) if (existsSync(join(folder, name))) await rename(join(folder, name), join(aside, name));
    return aside;
  } catch (error) {
    throw fileError("move the damaged files in", folder, error);
  }
}

/** Deletes what a run that was killed had half written. The caller holds the lock. */
export async function removeLitter(folder: string): Promise<void> {
  try {
    await removeLeftovers(folder, (name) => name === "run.json" || OUTPUTS.includes(name));
    for (const inner of ["checkpoints", "model"]) await removeLeftovers(join(folder, inner), () => true);
    await rm(join(folder, SAMPLING_FOLDER), { recursive: true, force: true });
  } catch (error) {
    throw fileError("write in", folder, error);
  }
}

/** Refuses newer versions of the files that a run would otherwise write over without having read them, and tells of damaged ones. */
export async function refuseNewerOutputs(folder: string, onNotice?: (message: string) => void): Promise<void> {
  await readAssessment(folder, 0, onNotice);
  await readTimeline(folder, onNotice);
  await refuseNewerExits(join(folder, "model"));
}

export function checkIsNoFile(folder: string): void {
  if (existsSync(folder) && !statSync(folder).isDirectory()) {
    throw new InputError(`${folder} is a file, and a run needs a folder. Choose another --out.`);
  }
}

/** A new run may not write over another's files, nor put its own where another run will replace them. */
export function checkIsFree(folder: string): void {
  const taken = [...OUTPUTS, ...MODEL_WEIGHTS].find((name) => existsSync(join(folder, name)));
  if (taken)
    throw new InputError(`${folder} holds ${taken} but no run.json, so it is not ours to write. Choose another --out.`);
  checkIsOutsideRuns(folder);
}

export function checkIsNotData(
  folder: string,
  { data = [], valData = [], testData = [] }: { data?: string[]; valData?: string[]; testData?: string[] },
): void {
  if ([...data, ...valData, ...testData].some((path) => realPathOf(resolve(path)) === realPathOf(resolve(folder)))) {
    throw new InputError(`${folder} is the data, and a run needs a folder of its own. Choose another --out.`);
  }
}

/** Follows the links in as much of it as exists, and takes the letter case that is on disk. */
export function realPathOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(realPathOf(dirname(path)), basename(path));
  }
}

export function checkIsOutside(folder: string, baseFolder: string): void {
  if ((realPathOf(folder) + sep).startsWith(realPathOf(baseFolder) + sep)) {
    throw new InputError(`${folder} is in the model's own folder, which is never written to. Choose another --out.`);
  }
}
