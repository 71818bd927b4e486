import { cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fastestPrecision } from "@offramp/kernels";
import { locateModel, openFrozen } from "@offramp/models";
import { loadGenerator } from "@offramp/text-generation";
import { FrozenWeights } from "@offramp/transformer";
import { expect, onTestFinished, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { relativeError } from "../../kernels/test/closeness.js";
import { skipTorch } from "../../kernels/test/torch.js";
import { tensorsIn } from "../../models/test/helpers.js";
import { readJson, tinyModel } from "../../models/test/tiny-model.js";
import { dryRunFinetuning, evaluate, finetune, tuneExits } from "../dist/index.js";
import { lossesOf, scratchFolder, withChanges } from "./small-run.js";

const WEIGHTS = "adapter_model.safetensors";
/** The tiny models' tokens are the letters. */
const TEXT = "a b c d e f g ".repeat(60);

function adapting(changes = {}, model = tinyModel("llama")) {
  const folder = scratchFolder();
  const data = [join(folder, "text.txt")];
  writeFileSync(data[0], TEXT);
  const settings = {
    ...{ model, data, valData: data, out: join(folder, "run"), cacheDir: join(folder, "cache"), threads: 1 },
    ...{ lora: { rank: 2, dropout: 0.1 }, optimizer: { lr: 0.01 }, calibration: { measureSeconds: 0 } },
    training: { steps: 4, seqLength: 8, batchSize: 4, precision: "fp32" },
  };
  writeFileSync(join(folder, "val.txt"), "c d e f g a b ".repeat(10));
  return withChanges({ ...settings, valData: [join(folder, "val.txt")] }, changes);
}

const valuesOf = async ({ out }) =>
  Object.values(await tensorsIn(join(out, "model"), WEIGHTS)).flatMap(({ values }) => [...values]);

let usual = null;
/** The run that others are compared with. */
async function usualRun() {
  const settings = adapting();
  usual ??= finetune(settings).then(async () => ({ losses: lossesOf(settings), values: await valuesOf(settings) }));
  return usual;
}

test("an adapter learns, is saved as PEFT's, and scores as it did in training", async () => {
  const settings = adapting({ training: { steps: 20 }, exits: { layers: [1] } });
  const before = readFileSync(join(settings.model, "model.safetensors"));
  const { model, validation } = await finetune(settings, { loadGenerator });
  const losses = lossesOf(settings);
  expect(losses.at(-1)).toBeLessThan(0.8 * losses[0]);
  expect(readFileSync(join(settings.model, "model.safetensors"))).toEqual(before);
  expect(readdirSync(model)).toEqual(expect.arrayContaining([WEIGHTS, "exits.json", "tokenizer.json"]));
  expect(readdirSync(model).filter((name) => /^(config|model)\./.test(name))).toEqual([]);
  expect(readJson(model, "adapter_config.json")).toMatchObject({
    ...{ peft_type: "LORA", r: 2, lora_alpha: 32, lora_dropout: 0.1, base_model_name_or_path: settings.model },
    target_modules: ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"],
  });
  const asked = { data: settings.valData, seqLength: 8, weightType: "fp32", threads: 1 };
  const { exits } = await evaluate(settings.out, asked);
  expect(exits.map(({ loss }) => loss)).toEqual(validation.exits.map(({ loss }) => expect.closeTo(loss, 3)));
});

test("a run that is stopped ends as an unbroken one, and its rank cannot change", async () => {
  const [settings, controller] = [adapting(), new AbortController()];
  await finetune(settings, {
    signal: controller.signal,
    onStep: ({ step }) => void (step === 2 && controller.abort()),
  });
  await expect(finetune(withChanges(settings, { lora: { rank: 3 } }))).rejects.toThrow(
    /`lora.rank` was 2 and is now 3/,
  );
  await finetune(settings);
  expect(await valuesOf(settings)).toEqual((await usualRun()).values);
});

test.for([
  { training: { microBatchSize: 1, recompute: true } },
  { parallel: { data: 2, zero: 3, transport: "threads" } },
  { backend: "torch", device: "cpu" },
  ...(ALL_CASES ? [{ parallel: { data: 2 } }, { parallel: { pipeline: 2 } }, { backend: "reference" }] : []),
])("%j learns the same adapter", async (changes, { skip }) => {
  if (changes.backend === "torch" && skipTorch) skip();
  const settings = adapting(changes);
  await finetune(settings);
  expect(relativeError(lossesOf(settings), (await usualRun()).losses)).toBeLessThan(1e-5);
  expect(relativeError(await valuesOf(settings), (await usualRun()).values)).toBeLessThan(1e-3);
});

test("a base in bf16 is held so without loss", async () => {
  const model = tinyModel("llama3-sharded-bf16");
  // Otherwise what is kept for the backward pass would be rounded too.
  const [wide, narrow] = ["fp32", "int16"].map((precision) =>
    adapting({ training: { precision, recompute: true } }, model),
  );
  for (const settings of [wide, narrow]) await finetune(settings);
  expect(lossesOf(narrow)[0]).toBeCloseTo(lossesOf(wide)[0], 3);
  expect(relativeError(await valuesOf(narrow), await valuesOf(wide))).toBeLessThan(0.05);
});

test("a dry run plans for the usual precision, and a base in bf16 stays so even in fp32", async () => {
  const bytesOf = async (model, precision) =>
    (await dryRunFinetuning(adapting({ training: { precision } }, tinyModel(model)))).expectedMemoryBytes;
  const usual = await fastestPrecision("native");
  expect(await bytesOf("llama", undefined)).toBe(await bytesOf("llama", usual));
  const source = await openFrozen(await locateModel(tinyModel("llama3-sharded-bf16")));
  const wide = await openFrozen(await locateModel(tinyModel("llama")));
  await Promise.all([source.close(), wide.close()]);
  const exact = { name: "native", precision: "fp32" };
  expect([source, wide].map(({ isBfloat16 }) => FrozenWeights.bytesForAWeight(exact, isBfloat16))).toEqual([2, 4]);
});

test("a quantised base is kept as it is stored, and teaches what its restored values do", async () => {
  const model = join(import.meta.dirname, "../../models/test/quantized/fixtures/version-1");
  // The reference backend has no rounded matrices, so it reads their values.
  const [stored, restored] = ["native", "reference"].map((backend) =>
    adapting({ backend, training: { steps: 2 } }, model),
  );
  for (const settings of [stored, restored]) await finetune(settings);
  expect(relativeError(lossesOf(stored), lossesOf(restored))).toBeLessThan(1e-5);
  expect(relativeError(await valuesOf(stored), await valuesOf(restored))).toBeLessThan(1e-3);
});

test.each([
  "bert/fixtures/model",
  ...(ALL_CASES ? ["fixtures/gpt2", "gguf/fixtures/mixed.gguf", "families/fixtures/olmo2"] : []),
])("%s, held and kept narrowly, follows its curve in fp32", async (path) => {
  const model = join(import.meta.dirname, "../../models/test", path);
  const [wide, narrow] = ["fp32", "int16"].map((precision) => adapting({ training: { precision, steps: 2 } }, model));
  for (const settings of [wide, narrow]) await finetune(settings);
  expect(relativeError(lossesOf(narrow), lossesOf(wide))).toBeLessThan(2 ** -8);
});

test("dropout acts on the adapter alone, which starts by adding nothing", async () => {
  const [settings, { losses }] = [adapting({ lora: { dropout: 0 } }), await usualRun()];
  await finetune(settings);
  expect(lossesOf(settings)[0]).toBe(losses[0]);
  expect(lossesOf(settings)[2]).not.toBe(losses[2]);
});

test("it refuses another base, and exits that were tuned on it follow its base and outlast its further training", async () => {
  const settings = adapting();
  await finetune(settings);
  const [moved, exits] = [`${settings.model}-moved`, join(scratchFolder(), "exits")];
  const asked = { data: settings.valData, seqLength: 8, weightType: "fp32", threads: 1 };
  await expect(evaluate(settings.out, { ...asked, base: tinyModel("llama-linear") })).rejects.toThrow(
    /other weights or another config/,
  );
  renameSync(settings.model, moved);
  onTestFinished(() => rmSync(moved, { recursive: true }));
  await expect(evaluate(settings.out, asked)).rejects.toThrow(/no longer there/);
  const { data, valData, cacheDir, calibration } = settings;
  const tuning = { data, valData, cacheDir, calibration, threads: 1, training: { steps: 1, seqLength: 8 } };
  await tuneExits({ ...tuning, model: settings.out, base: moved, out: exits });
  const lossOf = async (model) => (await evaluate(model, { ...asked, base: moved })).exits.at(-1).loss;
  const before = await lossOf(settings.out);
  cpSync(moved, settings.model, { recursive: true });
  await finetune(withChanges(settings, { training: { steps: 6 } }));
  expect(await lossOf(settings.out)).not.toBe(before);
  expect(await lossOf(exits)).toBe(before);
  await expect(finetune(adapting({}, settings.out))).rejects.toThrow(/has an adapter already/);
});

test.each([
  [{ lora: { matrices: ["q_proj", "wq"] } }, /no matrix "wq". Choose `lora.matrices` among self_attn.q_proj, /],
  [{ parallel: { tensor: 2 } }, /cannot be trained with `parallel.tensor`/],
])("%j is refused", (changes, message) => expect(dryRunFinetuning(adapting(changes))).rejects.toThrow(message));
