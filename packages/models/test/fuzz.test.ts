import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import { damagedJsonFile, expectReadOrRefused } from "../../checkpoint/test/fuzz.js";
import { openFolder } from "../src/open-model.js";
import { readJson, tinyModel } from "./tiny-model.js";

test.each([
  ["gpt2", "config.json"],
  ["qwen3-biases-yarn", "config.json"],
  ["llama3-sharded-bf16", "config.json"],
  ["llama3-sharded-bf16", "model.safetensors.index.json"],
])("%s with a damaged %s opens or is refused", async (variant, name) => {
  const folder = tinyModel(variant);
  const open = async (contents) => {
    writeFileSync(join(folder, name), contents);
    await (await openFolder(folder)).weights.close();
  };
  await expectReadOrRefused(damagedJsonFile(readJson(folder, name)), open, 20);
});
