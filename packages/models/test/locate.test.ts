import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import { locateModel } from "../src/index.js";
import { tinyModel } from "./tiny-model.js";

test.each(["model", "checkpoints"])("a run's %s may not lead out of its folder", async (name) => {
  const run = scratchFolder();
  writeFileSync(join(run, "run.json"), "{}");
  symlinkSync(tinyModel("gpt2"), join(run, name), "junction");
  await expect(locateModel(run)).rejects.toThrow(/leaves the run's folder/);
});
