import { existsSync, realpathSync, statSync } from "node:fs";
import { mkdtemp, rename, rm } from "node:fs/promises";
import { basename, dirname, join, resolve, sep } from "node:path";
import { explainingFileErrors, refuseIf, removeLeftovers } from "@offramp/base";
import { type FolderLock, lockFolder } from "@offramp/checkpoint";
import {
  ADAPTER_BASE_FILE,
  ADAPTER_CONFIG,
  ADAPTER_WEIGHTS,
  checkIsOutsideRuns,
  QUANTIZED_FILE,
  refuseNewerExits,
  UNFINISHED_FOLDER,
} from "@offramp/models";
import {
  ASSESSMENT_FILE,
  PROMPT_ASSESSMENT_FILE,
  readAssessment,
  readPromptAssessment,
  readTimeline,
  TIMELINE_FILE,
} from "@offramp/report";
import type { DataConfig } from "../feeds/reading.js";
import type { RunHooks } from "../hooks.js";

/** What a run writes in its folder, besides run.json. */
const OUTPUTS: readonly string[] = [
  "checkpoints",
  "model",
  "metrics.jsonl",
  "report.html",
  "tensorboard",
  ASSESSMENT_FILE,
  PROMPT_ASSESSMENT_FILE,
  TIMELINE_FILE,
];

/** With one of these at its top, a folder opens as that model and not as a run. */
const MODEL_WEIGHTS = [
  "model.safetensors",
  "model.safetensors.index.json",
  QUANTIZED_FILE,
  UNFINISHED_FOLDER,
  ADAPTER_CONFIG,
];

/** Holds the weights for a moment, while samples are written with them. */
export const SAMPLING_FOLDER: string = ".sampling";

/** What a complete `model/` has for a backbone, for an adapter, and for exits. */
export const MODEL_FILES = {
  backbone: ["config.json", "generation_config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"],
  adapter: [ADAPTER_CONFIG, ADAPTER_WEIGHTS, ADAPTER_BASE_FILE, "generation_config.json", "tokenizer.json"],
  exits: ["exits.json", "exits.safetensors"],
};

/** A run's hold on its folder: from before it reads what is there until it ends, through any restarts of its ranks. */
export class RunLock {
  #held: FolderLock | undefined;

  constructor(private readonly hooks: RunHooks) {}

  async take(folder: string): Promise<void> {
    if (this.#held) return this.#held.check();
    checkIsNoFile(folder);
    const { signal, onNotice } = this.hooks;
    const onWait = (seconds: number): void =>
      onNotice?.(`${folder} is locked from another machine. Waiting up to ${seconds} s to see if that run is alive.`);
    this.#held = await lockFolder(folder, { signal, onWait });
  }

  /** Call before writing anything that follows long work. */
  check(): void {
    this.#held?.check();
  }

  async release(): Promise<void> {
    await this.#held?.release();
  }
}

/** Moves the outputs into a new folder, which it names, so that starting again destroys nothing that could be saved. */
export function setOutputsAside(folder: string): Promise<string> {
  return explainingFileErrors("move the damaged files in", folder, async () => {
    const aside = await mkdtemp(join(folder, "damaged-"));
    for (const name of OUTPUTS) if (existsSync(join(folder, name))) await rename(join(folder, name), join(aside, name));
    return aside;
  });
}

/** Deletes what a run that was killed had half written. The caller holds the lock. */
export function removeHalfWritten(folder: string): Promise<void> {
  return explainingFileErrors("write in", folder, async () => {
    await removeLeftovers(folder, (name) => name === "run.json" || OUTPUTS.includes(name));
    for (const inner of ["checkpoints", "model"]) await removeLeftovers(join(folder, inner), () => true);
    await rm(join(folder, SAMPLING_FOLDER), { recursive: true, force: true });
  });
}

/** Refuses newer versions of the files that a run would otherwise write over without having read them, and tells of damaged ones. */
export async function refuseNewerOutputs(folder: string, onNotice?: (message: string) => void): Promise<void> {
  await readAssessment(folder, 0, onNotice);
  await readPromptAssessment(folder, 0);
  await readTimeline(folder, onNotice);
  await refuseNewerExits(join(folder, "model"));
}

export function checkIsNoFile(folder: string): void {
  const isFile = existsSync(folder) && !statSync(folder).isDirectory();
  refuseIf(isFile, `${folder} is a file, and a run needs a folder. Choose another \`out\`.`);
}

/** A new run may not write over another's files, nor put its own where another run will replace them. */
export function checkIsFree(folder: string): void {
  const taken = [...OUTPUTS, ...MODEL_WEIGHTS].find((name) => existsSync(join(folder, name)));
  refuseIf(taken, `${folder} holds ${taken} but no run.json, so it is not ours to write. Choose another \`out\`.`);
  checkIsOutsideRuns(folder);
}

export function checkIsNotData(folder: string, { data = [], valData = [], testData = [] }: DataConfig): void {
  const isData = [...data, ...valData, ...testData].some(
    (path) => realPathOf(resolve(path)) === realPathOf(resolve(folder)),
  );
  refuseIf(isData, `${folder} is the data, and a run needs a folder of its own. Choose another \`out\`.`);
}

/** Follows the links in as much of it as exists, and takes the letter case that is on disk. */
function realPathOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(realPathOf(dirname(path)), basename(path));
  }
}

/** A folder is within itself. */
export function isWithin(path: string, folder: string): boolean {
  return (realPathOf(path) + sep).startsWith(realPathOf(folder) + sep);
}
