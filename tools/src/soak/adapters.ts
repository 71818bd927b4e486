import assert from "node:assert/strict";
import { join } from "node:path";
import { openBackend } from "@offramp/kernels";
import { loadPackedModel, locateModel } from "@offramp/models";
import { $, argv } from "zx";
import { findPython, pythonScript } from "../python.js";
import { listed, teachEach } from "./finetuning.js";
import { largestDifference, logitsOf, readFloats } from "./logits.js";

const TEXT = "Please send 12 lamps to Ada.\nORDER | who=Ada | what=lamps | count=12 | END";

/** An adapter learns the task of `finetuning` and is served, and PEFT loads it with the same logits. */
export async function checkAdapters(scratch: string): Promise<void> {
  const out = await teachEach(scratch, { lora: listed("rank", "16") });
  if (argv["scores-only"]) return;

  const { model, tokenizer } = await loadPackedModel(await locateModel(out), await openBackend(), {
    weightType: "fp32",
  });
  const [ids, path] = [tokenizer.encodeDocument(TEXT), join(scratch, "logits.f32")];
  await $`${await findPython()} ${pythonScript("read_adapter.py")} ${join(out, "model")} ${path} ${JSON.stringify([...ids])}`.quiet();
  const apart = largestDifference(logitsOf(model, ids), await readFloats(path));
  console.log(`PEFT's logits differ by at most ${apart.toExponential(1)}.`);
  assert.ok(apart < 1e-3);
}
