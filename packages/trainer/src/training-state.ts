import { join } from "node:path";
import { InputError, openSafetensors, writeSafetensors } from "@offramp/checkpoint";
import type { Ops } from "@offramp/kernels";
import type { Optimizer } from "@offramp/optimizer";

// A checkpoint is a model folder with the optimizer's state beside it. The data's order, the dropout masks and the
// schedules are all functions of the step, so nothing else needs saving.

const OPTIMIZER_FILE = "optimizer.safetensors";

export async function saveOptimizerState(folder: string, ops: Ops, optimizer: Optimizer): Promise<void> {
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
