import { join } from "node:path";
import { openSafetensors, writeSafetensors } from "@offramp/checkpoint";
import { openBackend } from "@offramp/kernels";
import { PassContext, TrainingPass } from "@offramp/transformer";
import { expect } from "vitest";
import { relativeError } from "../../kernels/test/closeness.js";
import { loadModel } from "../src/index.js";
import { openFolder } from "../src/open-model.js";
import { expectedOf } from "./tiny-model.js";

export const ops = await openBackend();

/** [ids.length, vocabSize], through the training path. */
export function logitsOf(model, ids, head = model.heads.at(-1), backend = ops) {
  const context = new PassContext(backend, model.config, { sequenceLength: ids.length });
  let logits = new Float32Array();
  model.backbone.apply(context, Int32Array.from(ids), (depth, state) => {
    if (depth !== head.depth) return;
    const pass = new TrainingPass(context);
    logits = backend.read(head.logits(pass, head.apply(pass, { state })));
  });
  return logits;
}

export async function expectLogitsOf(variant, folder, backend = ops) {
  const { model } = await loadModel(folder, backend);
  const { ids, logits } = expectedOf(variant);
  expect(relativeError(logitsOf(model, ids, undefined, backend), logits.flat())).toBeLessThan(1e-5);
  return model;
}

export async function expectRefusal(folder, message) {
  const error = { code: "ERR_OFFRAMP_INPUT", message: expect.stringMatching(message) };
  await expect(openFolder(folder)).rejects.toMatchObject(error);
}

export async function tensorsIn(folder, name = "model.safetensors") {
  const file = await openSafetensors(join(folder, name));
  const tensors = {};
  for (const name of file.names) {
    tensors[name] = { shape: file.shape(name), dtype: file.stored(name).dtype, values: await file.read(name) };
  }
  await file.close();
  return tensors;
}

/** Writes a weights file again, as fp32, with what `change` makes of its tensors. Undefined ones are left out. */
export async function rewriteTensors(folder, change, name = "model.safetensors") {
  const tensors = Object.entries(change(await tensorsIn(folder, name))).filter(([, tensor]) => tensor);
  await writeSafetensors(
    join(folder, name),
    tensors.map(([name, { shape, values }]) => ({ name, shape, read: () => values })),
  );
  return folder;
}
