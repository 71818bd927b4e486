import assert from "node:assert/strict";
import { join } from "node:path";
import { openBackend } from "@offramp/kernels";
import { loadPackedModel, locateModel } from "@offramp/models";
import { $, argv } from "zx";
import { findPython, pythonScript } from "../python.js";
import { OFFRAMP } from "../workspace.js";
import { tryServed, UNSEEN, writeTaughtChats } from "./finetuning.js";
import { largestDifference, logitsOf, readFloats } from "./logits.js";

const MODEL: string = argv.model ?? "HuggingFaceTB/SmolLM2-135M-Instruct";
const TEXT = "Please send 12 lamps to Ada.\nORDER | who=Ada | what=lamps | count=12 | END";

/** An adapter learns the task of `finetuning` and is served, and PEFT loads it with the same logits. */
export async function checkAdapters(scratch: string): Promise<void> {
  const [data, out] = [await writeTaughtChats(scratch), join(scratch, "run")];
  const flags = [
    "--lora",
    argv.rank ?? 16,
    ...["epochs", "lr"].flatMap((key) => (key in argv ? [`--${key}`, argv[key]] : [])),
  ];
  const start = performance.now();
  await $({
    stdio: ["ignore", "inherit", "inherit"],
  })`${process.execPath} ${OFFRAMP} finetune ${MODEL} --data ${data} --out ${out} ${flags}`;
  const seconds = (performance.now() - start) / 1000;
  const { formatted, right } = await tryServed(out);
  console.log(
    `It took ${seconds.toFixed(0)} s. Of ${UNSEEN} replies, ${formatted} are in the format and ${right} are right.`,
  );

  const { model, tokenizer } = await loadPackedModel(await locateModel(out), await openBackend(), {
    weightType: "fp32",
  });
  const [ids, path] = [tokenizer.encodeDocument(TEXT), join(scratch, "logits.f32")];
  await $`${await findPython()} ${pythonScript("read_adapter.py")} ${join(out, "model")} ${path} ${JSON.stringify([...ids])}`.quiet();
  const apart = largestDifference(logitsOf(model, ids), await readFloats(path));
  console.log(`PEFT's logits differ by at most ${apart.toExponential(1)}.`);
  assert.ok(formatted >= 0.9 * UNSEEN && apart < 1e-3);
}
