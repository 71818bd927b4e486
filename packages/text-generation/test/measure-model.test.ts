import { expect, test } from "vitest";
import { measureModel } from "../src/index.js";
import { byteModel } from "./byte-model.js";

test("another backend measures a model in a process of its own, with its own types", async () => {
  const folder = await byteModel();
  const [there, here] = [{ backend: "reference" }, { backend: "native", weightType: "fp32" }];
  expect(await measureModel(folder, there)).toMatchObject({
    ...{ weightType: "fp32", weightBytes: (await measureModel(folder, here)).weightBytes, gpuFreeBytes: undefined },
    // Two layers' keys and values, of 24 numbers each.
    tokenBytes: 2 * 2 * 24 * 4,
  });
});
