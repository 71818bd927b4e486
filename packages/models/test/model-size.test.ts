import { openBackend } from "@offramp/kernels";
import { expect, test } from "vitest";
import { byteModel } from "../../text-generation/test/byte-model.js";
import { loadPackedModel, sizeOfModel } from "../src/index.js";

const ops = await openBackend({ threads: 1 });
/** These need no padding on any instruction set. */
const SIZES = { arch: "gpt2", layers: 1, hidden: 64, heads: 2, vocabSize: 320, maxPositions: 64 };

test.each(ops.weightTypes)("the size that a config gives is that of the loaded %s weights", async (weightType) => {
  const folder = await byteModel(SIZES);
  const { model } = await loadPackedModel(folder, ops, { weightType });
  const weightBytes = model.backbone.parameters.reduce((sum, { packed, size }) => sum + (packed?.bytes ?? 4 * size), 0);
  const { cacheBlockBytes } = model;
  model.dispose();
  expect(await sizeOfModel(folder, ops, { weightType })).toMatchObject({ weightBytes, cacheBlockBytes });
});
