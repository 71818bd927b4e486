import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadGenerator } from "@offramp/text-generation";
import { describe, expect, onTestFinished, test } from "vitest";
import { tensorsIn } from "../../models/test/helpers.js";
import { expectedOf, readJson, tinyModel } from "../../models/test/tiny-model.js";
import { tunedExits } from "../../models/test/tuned-exits.js";
import { isExactMatch, rougeL } from "../dist/evaluation/measures.js";
import { evaluateReplies, finetune, pretrain, tuneExits } from "../dist/index.js";
import { lossesOf, metricsOf, scratchFolder, smallRun, trainedRun, weightsOf, withChanges } from "./small-run.js";

const lines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
/** The tiny models' tokens are the letters, from id 1. */
const spelt = (ids) => ids.map((id) => String.fromCharCode(96 + id)).join(" ");
/** The reply is the letter that is ten after the prompt's last, and then r. */
const ECHOES = Array.from({ length: 48 }, (_, at) => {
  const ids = Array.from({ length: 1 + (at % 3) }, (_, place) => 1 + ((at >> place) % 2));
  return { prompt: spelt(ids), completion: ` ${spelt([ids.at(-1) + 10, 18])}` };
});

function tuning(model, records, changes = {}) {
  const folder = scratchFolder();
  writeFileSync(join(folder, "data.jsonl"), lines(records));
  const settings = {
    ...{
      model,
      data: [join(folder, "data.jsonl")],
      out: join(folder, "run"),
      cacheDir: join(folder, "cache"),
      threads: 1,
    },
    ...{
      training: { steps: 4, precision: "fp32" },
      optimizer: { lr: 0.02 },
      logging: { samples: 0 },
      calibration: { measureSeconds: 0 },
    },
  };
  return withChanges(settings, changes);
}

test.each([
  ["gpt2", false],
  ["gpt2", true],
  ["llama", true],
])("on %s, with packing %s, the first loss is transformers' on the replies alone", async (family, packing) => {
  const { ids, logits } = expectedOf(family);
  // Where each reply starts and ends, in the one text that transformers scored.
  const cuts = [
    [1, 3],
    [2, 4],
    [3, 8],
  ];
  const records = cuts.map(([reply, end]) => ({
    prompt: spelt(ids.slice(0, reply)),
    completion: ` ${spelt(ids.slice(reply, end))}`,
  }));
  const losses = cuts.flatMap(([reply, end]) =>
    [...ids.slice(reply, end), 0].map((id, at) => {
      const row = logits[reply + at - 1];
      return Math.log(row.reduce((sum, logit) => sum + Math.exp(logit), 0)) - row[id];
    }),
  );
  const settings = tuning(tinyModel(family), records, {
    packing,
    training: { steps: 1, batchSize: packing ? 2 : 3, microBatchSize: 1 },
  });
  await finetune({ ...settings, valData: settings.data });
  expect(lossesOf(settings)[0]).toBeCloseTo(losses.reduce((sum, loss) => sum + loss) / losses.length, 5);
});

test("it teaches a reply format and new exits, and the replies are scored in every mode", async () => {
  const base = tinyModel("llama");
  const before = await tensorsIn(base);
  const settings = tuning(base, ECHOES, { exits: { layers: [1, 2] }, training: { steps: 150 } });
  const {
    model,
    assessment,
    test: scored,
  } = await finetune({ ...settings, valData: settings.data, testData: settings.data });
  expect(await tensorsIn(base)).toEqual(before);
  expect(scored.exits.at(-1).loss).toBeLessThan(0.1);
  const generator = await loadGenerator(model, { threads: 1, weightType: "fp32" });
  onTestFinished(() => generator.dispose());
  expect(generator.threshold).toBe(assessment.calibrated.threshold);

  const { data, out } = tuning(base, [...ECHOES.slice(0, 3), { prompt: "a", completion: "k b c d" }]);
  const { examples, modes } = await evaluateReplies(model, generator, { data, thresholds: [0, 1.5], predictions: out });
  const lossless = { exactMatch: 0.75, rougeL: expect.closeTo((3 + 1 / 3) / 4) };
  expect(examples).toBe(4);
  expect(modes).toMatchObject([
    { mode: "full", ...lossless, exitShare: 0 },
    { mode: "speculative", ...lossless },
    { mode: "early-exit", threshold: 0, exitShare: 1 },
    { mode: "early-exit", threshold: 1.5, ...lossless, exitShare: 0 },
  ]);
  const predictions = readFileSync(out, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(predictions).toHaveLength(16);
  expect(predictions[12]).toMatchObject({ example: 4, mode: "full", reference: "k b c d", exactMatch: false });
  await expect(evaluateReplies(model, generator, { data, predictions: data[0] })).rejects.toThrow(/would be lost/);
});

test("tuned exits and their drafter go on learning, and are calibrated again", async () => {
  const base = tinyModel("llama");
  const { folder: exits } = await tunedExits(base);
  const settings = tuning(exits, ECHOES, { base });
  const { model, assessment } = await finetune(settings);
  const [before, after] = [await tensorsIn(exits, "exits.safetensors"), await tensorsIn(model, "exits.safetensors")];
  expect(Object.keys(after)).toEqual(Object.keys(before));
  for (const name of Object.keys(before)) expect(after[name].values, name).not.toEqual(before[name].values);
  const { base: _, ...layout } = readJson(exits, "exits.json");
  expect(readJson(model, "exits.json")).toEqual({
    ...layout,
    calibration: expect.objectContaining({ threshold: assessment.calibrated.threshold }),
  });
});

test("it resumes to the bit, and gives one rank's losses on several", async () => {
  const base = tinyModel("gpt2");
  const run = (changes = {}) => tuning(base, ECHOES, { exits: { layers: [1] }, dropout: 0.1, ...changes });
  const [whole, stopped, spread] = [run(), run(), run({ parallel: { data: 2, pipeline: 2 } })];
  const stop = new AbortController();
  await finetune(stopped, { signal: stop.signal, onStep: ({ step }) => void (step === 2 && stop.abort()) });
  for (const settings of [whole, stopped, spread]) await finetune(settings);
  expect([weightsOf(stopped), metricsOf(stopped)]).toEqual([weightsOf(whole), metricsOf(whole)]);
  expect(lossesOf(spread)).toEqual(lossesOf(whole).map((loss) => expect.closeTo(loss, 4)));
  await expect(finetune({ ...whole, model: tinyModel("llama") })).rejects.toThrow(/weights are not the same/);
});

test.each(["llama", "glm", "bert"])("plain text goes on from where %s's pretraining left off", async (arch) => {
  const first = smallRun({ model: { arch }, training: { steps: 20 } });
  await pretrain(first);
  const settings = tuning(first.out, [], {
    data: first.data,
    optimizer: { lr: 1e-9 },
    training: { steps: 1, seqLength: 16 },
  });
  const { validation } = await finetune(settings);
  expect(validation.exits.map(({ loss }) => loss)).toEqual(
    metricsOf(first)
      .at(-1)
      .exits.map(({ loss }) => expect.closeTo(loss, 4)),
  );
});

test("a BERT model is refused examples before they are read", async () => {
  const { out } = await trainedRun({ model: { arch: "bert" }, exits: { layers: [] }, training: { steps: 1 } });
  // Reading them would refuse the last, which is longer than the model's context.
  const records = [...ECHOES, { prompt: "peace ".repeat(500), completion: " roads" }];
  await expect(finetune(tuning(out, records))).rejects.toThrow(/learns from plain text.*`textField`/);
});

test("tune-exits takes the same records", async () => {
  const settings = tuning(tinyModel("llama"), ECHOES, { training: { seqLength: 8 }, exits: { layers: [2] } });
  const { logging: _, ...shared } = settings;
  expect(await tuneExits(shared, { loadGenerator })).toMatchObject({ status: "finished", step: 4 });
});

test("a bad record stops the run with its line, or is skipped and counted", async () => {
  const tooLong = { prompt: "a b c d e f", completion: " a b c d e f" };
  const settings = tuning(tinyModel("gpt2"), [...ECHOES, tooLong, { prompt: "a" }]);
  await expect(finetune(settings)).rejects.toThrow(/data\.jsonl, line 49: it has 12 tokens, but a sequence holds 9/);
  let facts = {};
  await finetune({ ...settings, skipBadRecords: true }, { onStart: (start) => (facts = start.facts) });
  expect(facts.Data).toMatch(/^44 training and 1 validation examples.*2 bad records skipped/);
});

test("held-out files in the data's folder are not trained on, and other files there are named", async () => {
  const settings = tuning(tinyModel("gpt2"), ECHOES);
  const folder = join(settings.cacheDir, "..");
  const [validation, notes] = ["val.jsonl", "notes.txt"].map((name) => join(folder, name));
  writeFileSync(validation, lines(ECHOES.slice(0, 5)));
  writeFileSync(notes, "a b c");
  await expect(finetune({ ...settings, data: [notes, ...settings.data] })).rejects.toThrow(
    /notes\.txt holds no prompts/,
  );
  const heard = [];
  const hooks = { onNotice: (notice) => heard.push(notice), onStart: ({ facts }) => heard.push(facts.Data) };
  await finetune({ ...settings, data: [folder], valData: [validation] }, hooks);
  expect(heard).toEqual([
    expect.stringMatching(/notes\.txt .* left out/),
    expect.stringMatching(/copies of held-out examples: 26 of 48/),
    expect.stringMatching(/remember its 2 labels/),
    expect.stringMatching(/^22 training and 5 validation/),
  ]);
});

test.each([
  [[{ prompt: "a b c" }, ...ECHOES], /line 1: it needs "messages"/],
  [[{ ticket: "a", class: "b c d" }], /fields are "ticket", "class".*`promptField`.*`textField`/],
  [[{ prompt: "a", completion: "" }], /line 1: its completion is empty/],
])("records are not taken for plain text: %#", (records, message) =>
  expect(finetune(tuning(tinyModel("gpt2"), records))).rejects.toThrow(message),
);

test("a finished run is scored on new test data, and otherwise stays as it is", async () => {
  const base = tinyModel("gpt2");
  const [settings, one, other] = [ECHOES, ECHOES.slice(0, 1), ECHOES.slice(1, 2)].map((records) =>
    tuning(base, records),
  );
  expect((await finetune(settings)).test).toBeUndefined();
  const losses = [];
  for (const { data } of [one, other, other])
    losses.push((await finetune({ ...settings, testData: data })).test.exits[0].loss);
  expect([losses[0] === losses[1], losses[1] === losses[2]]).toEqual([false, true]);
  expect(
    metricsOf(settings)
      .map(({ type }) => type)
      .join(),
  ).toBe("train,train,train,train,val,test,test");
});

test.each([
  [{ dataWeights: [3, 1] }, /has 2 for 1/],
  [{ format: "chat" }, /`format` chat needs a chat template/],
  [{ training: { seqLength: 10 } }, /context of 9/],
  [{ split: [0, 1] }, /`split` 0,1/],
])("%j is refused", (changes, message) =>
  expect(finetune(tuning(tinyModel("gpt2"), ECHOES, changes))).rejects.toThrow(message),
);

describe("replies", () => {
  // The first two are the examples of Lin's "ROUGE: A Package for Automatic Evaluation of Summaries".
  test.each([
    ["police kill the gunman", "police killed the gunman", 0.75],
    ["the gunman kill police", "police killed the gunman", 0.5],
    ["The CAT, sat.", "the cat sat on the mat", 2 / 3],
    ["早期終了", "早期退出", 0.5],
    ["", "", 0],
  ])("%j against %j has a ROUGE-L of %d", (reply, reference, score) =>
    expect(rougeL(reply, reference)).toBeCloseTo(score),
  );

  test("match exactly but for the space around them", () => {
    expect([isExactMatch(" Yes\n", "Yes"), isExactMatch("yes", "Yes")]).toEqual([true, false]);
  });
});
