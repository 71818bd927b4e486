import { existsSync } from "node:fs";
import { join } from "node:path";
import { CheckpointStore, InputError } from "@offramp/checkpoint";
import { z } from "zod";

/** The config keys that name a model, for any schema to spread in. */
export const modelSourceSettings = {
  model: z.string().min(1).describe("A run folder or a model folder"),
  checkpoint: z
    .union([z.literal("best"), z.int().min(1)])
    .optional()
    .describe("Of a run: the one with the lowest validation loss, or a step. Default: the last"),
};

export interface LocateOptions {
  /** Of a run folder. Default: the last. */
  readonly checkpoint?: "best" | number | undefined;
  /** Hears of damaged checkpoints that were passed over. */
  readonly onNotice?: ((message: string) => void) | undefined;
}

/** The model folder that `source` means: itself or, if it is a run, one of its checkpoints. */
export async function locateModel(source: string, { checkpoint, onNotice }: LocateOptions = {}): Promise<string> {
  if (existsSync(join(source, "run.json"))) {
    const found = await new CheckpointStore(join(source, "checkpoints")).open(checkpoint ?? "last", ({ path }, why) =>
      onNotice?.(`Skipping the damaged checkpoint ${path}: ${why}.`),
    );
    if (found) return found.path;
    if (checkpoint === undefined && existsSync(join(source, "model"))) return join(source, "model");
    const kind = checkpoint === undefined ? "checkpoint" : "checkpoint with a validation score";
    throw new InputError(`The run in ${source} has no ${kind}. Run its pretrain command again to carry on training.`);
  }
  if (!existsSync(source)) {
    throw new InputError(`${source} does not exist. Give a run folder, or a folder that holds a Hugging Face model.`);
  }
  if (checkpoint !== undefined) throw new InputError(`--checkpoint needs a run folder, but ${source} has no run.json.`);
  return source;
}
