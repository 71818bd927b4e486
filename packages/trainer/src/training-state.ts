import { join } from "node:path";
import { InputError, openSafetensors, writeSafetensors } from "@offramp/checkpoint";
import type { EarlyExitModel } from "@offramp/early-exit";
import type { Ops } from "@offramp/kernels";
import { saveModel } from "@offramp/models";
import type { Optimizer } from "@offramp/optimizer";
import type { Tokenizer } from "@offramp/tokenizer";

// A checkpoint is a model folder with the optimizer's state beside it. The data's order, the dropout masks and the
// schedules are all functions of the step, so nothing else needs saving.

export interface TrainingState {
  readonly ops: Ops;
  readonly model: EarlyExitModel;
  readonly tokenizer: Tokenizer;
  readonly optimizer: Optimizer;
}

const OPTIMIZER_FILE = "optimizer.safetensors";

export async function saveTrainingState(folder: string, state: TrainingState): Promise<void> {
  const { ops, model, tokenizer, optimizer } = state;
  await saveModel(folder, ops, model, tokenizer);
  const buffers = [...optimizer.state].map(([name, buffer]) => ({
    name,
    shape: buffer.shape,
    read: () => ops.read(buffer),
  }));
  await writeSafetensors(join(folder, OPTIMIZER_FILE), buffers);
}

export async function loadOptimizerState(folder: string, ops: Ops, optimizer: Optimizer): Promise<void> {
  const path = join(folder, OPTIMIZER_FILE);
  const file = await openSafetensors(path);
  try {
    for (const [name, buffer] of optimizer.state) {
      if (file.shape(name)?.join() !== buffer.shape.join()) {
        throw new InputError(`${path} has no ${name} of shape [${buffer.shape}], so it belongs to another run.`);
      }
      ops.assign(buffer, await file.read(name));
    }
  } finally {
    await file.close();
  }
}
