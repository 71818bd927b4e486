import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { backendsUnderTest } from "../../kernels/test/backends.js";
import { liveTensors, relativeError } from "../../kernels/test/closeness.js";
import { readJson } from "../../models/test/tiny-model.js";
import { DivergenceError, dryRun, evaluate, pretrain } from "../dist/index.js";
import {
  lossesOf,
  metricsOf,
  savedSteps,
  smallRun,
  smallText,
  stopAt,
  trainedRun,
  weightsOf,
  withChanges,
} from "./small-run.js";

async function factsOfRun(settings) {
  const starts = [];
  await pretrain(settings, { onStart: (start) => void starts.push(start) });
  return starts[0].facts;
}

describe("a run", () => {
  test("learns, calls its hooks, writes its outputs and frees its tensors", async () => {
    const settings = smallRun({ training: { steps: 40 }, logging: { valEvery: 20, parameterNorms: true } });
    const heard = [];
    const hear =
      (kind) =>
      ({ step }) =>
        void heard.push(`${kind} ${step}`);
    const before = await liveTensors();
    const result = await pretrain(settings, { onStep: hear("step"), onValidation: hear("val"), onSave: hear("save") });
    expect(await liveTensors()).toBe(before);
    expect(heard.slice(19, 23)).toEqual(["step 20", "val 20", "save 20", "step 21"]);
    expect(readdirSync(settings.out)).toEqual([
      "assessment.json",
      "checkpoints",
      "metrics.jsonl",
      "model",
      "report.html",
      "run.json",
      "tensorboard",
    ]);

    const [first] = metricsOf(settings);
    expect(first).toMatchObject({ type: "train", step: 1, tokens: 64, lr: 0.005 });
    for (const loss of [first.loss, first.exitLoss[1], first.exitLoss[2]]) expect(loss).toBeCloseTo(Math.log(300), 1);
    const gradients = Object.values(first.parameterNorms).map(({ gradient }) => gradient);
    expect(Math.hypot(...gradients)).toBeCloseTo(first.gradNorm, 5);
    expect(result.validation.exits.map(({ layer }) => layer)).toEqual([1, 2, 3]);
    for (const { loss } of result.validation.exits) expect(loss).toBeLessThan(first.loss / 2);
  });

  test("validates as `evaluate` scores the same text", async () => {
    const held = smallRun({}, smallText(41));
    const settings = smallRun({ valData: held.data });
    const { validation } = await pretrain(settings);
    const { exits, tokens, bytes } = await evaluate(settings.out, {
      data: held.data,
      seqLength: 16,
      cacheDir: held.cacheDir,
    });
    expect(exits).toEqual(validation.exits);
    expect(bytes).toBe(smallText(41).length);
    for (const { loss, perplexity, bitsPerByte } of exits) {
      expect([perplexity, bitsPerByte]).toEqual([
        Math.exp(loss),
        expect.closeTo((loss * (tokens - 1)) / Math.LN2 / bytes, 9),
      ]);
    }
    expect(exits.at(-1).agreement).toBe(1);
  });

  test("scores only the first `valTokens`, against their own bytes", async () => {
    const [whole, part] = await Promise.all(
      [1e6, 400].map((valTokens) => pretrain(smallRun({ valFraction: 0.5, valTokens }))),
    );
    const [all, some] = [whole, part].map(({ validation }) => validation.exits.at(-1));
    expect(some.loss).not.toBe(all.loss);
    expect(relativeError([some.bitsPerByte], [all.bitsPerByte])).toBeLessThan(0.05);
  });

  test("is the same with micro-batches, recomputation and other threads", async () => {
    const [plain, split] = [{}, { threads: 3, training: { microBatchSize: 3, recompute: true } }].map((changes) =>
      smallRun({ ...changes, model: { dropout: 0.1 } }),
    );
    for (const settings of [plain, split]) await pretrain(settings);
    expect(relativeError(lossesOf(split), lossesOf(plain))).toBeLessThan(1e-5);
  });

  test("turns epochs into steps", async () => {
    const settings = smallRun({ training: { steps: undefined, epochs: 2 } });
    const facts = await factsOfRun(settings);
    const samples = Math.floor((Number(/^[\d,]+/.exec(facts.Data)[0].replace(",", "")) - 1) / 16);
    expect(lossesOf(settings)).toHaveLength(Math.ceil((2 * samples) / 4));
  });

  test("keeps the last few checkpoints and the best", async () => {
    // The right words in the wrong order get likelier at first, and then less likely as the grammar is learnt.
    const settings = smallRun({
      model: { vocabSize: 340 },
      valData: smallRun({}, " peace. keep will nation the".repeat(9)).data,
      ...{ saving: { every: 2, keep: 2 }, logging: { valEvery: 1 }, training: { steps: 41 } },
    });
    await pretrain(settings);
    const scores = metricsOf(settings).flatMap(({ exits }) => exits?.at(-1).loss ?? []);
    const best = scores.indexOf(Math.min(...scores)) + 1;
    expect(best).toBeLessThan(40);
    expect(savedSteps(settings)).toEqual([best, 40, 41]);
    const scoreOf = async (checkpoint) =>
      (await evaluate(settings.out, { ...settings, data: settings.valData, seqLength: 16, checkpoint })).exits.at(-1)
        .loss;
    expect([await scoreOf("best"), await scoreOf(40), await scoreOf(undefined)]).toEqual([
      scores[best - 1],
      scores[39],
      scores[40],
    ]);
  });

  test("warns of many epochs, validates each, and keeps transformers from sampling unused rows", async () => {
    const settings = smallRun({ model: { vocabSize: 500 }, training: { steps: 110 } }, smallText(45));
    const notices = [];
    await pretrain(settings, { onNotice: (notice) => notices.push(notice) });
    expect(notices).toEqual([expect.stringMatching(/reads the data \d+ times.*`checkpoint` best/)]);
    expect(metricsOf(settings).filter(({ type }) => type === "val")).toHaveLength(11);
    const used = Object.keys(readJson(settings.out, "model", "tokenizer.json").model.vocab).length;
    const unused = readJson(settings.out, "model", "generation_config.json").suppress_tokens;
    expect([unused[0], unused.at(-1), unused.length]).toEqual([used, 499, 500 - used]);
  });

  test("saves by the clock", async () => {
    const settings = smallRun({ saving: { every: "0s", keep: 99 }, training: { steps: 3 } });
    await pretrain(settings);
    expect(savedSteps(settings)).toEqual([1, 2, 3]);
  });
});

describe.each(backendsUnderTest.filter(({ name }) => name !== "native"))("on $label", ({ name: backend, skip }) => {
  const runs = [
    ["fp32", "llama", 1e-4],
    ["bf16", "gpt2", 1e-2],
  ];
  // The two slow backends share their ops' code, so they take a run each.
  const own = { reference: runs.slice(0, 1), tensorflow: runs.slice(1) }[backend] ?? runs;
  test.skipIf(skip).each(ALL_CASES ? runs : own)(
    "a short %s run of %s follows the native one",
    async (precision, arch, tolerance) => {
      const changes = {
        model: { arch, dropout: 0.1, layers: ALL_CASES ? 3 : 2 },
        training: { precision, steps: ALL_CASES ? 8 : 3 },
        valTokens: 16,
        calibration: { tokens: 16 },
        optimizer: { lr: 0.005 },
        threads: undefined,
      };
      const [native, other] = [await trainedRun(changes), smallRun({ ...changes, backend })];
      expect((await factsOfRun(other)).Device).toMatch(new RegExp(`^${backend} backend on .*, ${precision}$`));
      expect(relativeError(lossesOf(other), lossesOf(native))).toBeLessThan(tolerance);
    },
  );
});

describe("resuming", () => {
  // Four steps are an epoch, so the stops fall in the warm-up, in the second epoch and in the third.
  const shortText = smallText(45);

  test.each([
    ["Muon in bf16", { model: { dropout: 0.1 }, training: { precision: "bf16" }, exits: { head: "block" } }],
    [
      "AdamW on GPT-2",
      { model: { arch: "gpt2", dropout: 0.1 }, optimizer: { kind: "adamw" }, exits: { weightSteps: 9 } },
    ],
    ["LayerSkip", { exits: { layerSkip: { dropRate: 0.5 }, progressiveLayerDrop: { gamma: 0.5 } } }],
  ])("is bit-identical with %s", async (_, changes) => {
    const base = withChanges(
      { training: { steps: 14 }, optimizer: { warmupSteps: 4 }, logging: { valEvery: 4 } },
      changes,
    );
    const [unbroken, broken] = [smallRun(base, shortText), smallRun(base, shortText)];
    await pretrain(unbroken);
    for (const step of ALL_CASES ? [2, 7, 12] : [2, 12]) await stopAt(broken, step);
    await pretrain({ ...broken, threads: 2 });
    expect(weightsOf(broken)).toEqual(weightsOf(unbroken));
    expect(metricsOf(broken)).toEqual(metricsOf(unbroken));
  });

  test("passes over a damaged checkpoint, and cuts the metrics back", async () => {
    const [unbroken, broken] = [await trainedRun(), smallRun({ saving: { every: 3 } })];
    await stopAt(broken, 7);
    truncateSync(join(broken.out, "checkpoints", "step-7", "optimizer.safetensors"), 100);
    const heard = [];
    await pretrain(broken, { onNotice: (notice) => heard.push(notice), onStart: ({ step }) => heard.push(step) });
    expect(heard).toEqual([expect.stringMatching(/damaged checkpoint .*step-7/), 6]);
    expect([weightsOf(broken), metricsOf(broken)]).toEqual([weightsOf(unbroken), metricsOf(unbroken)]);
  });

  test("a finished run trains nothing, and writes what is missing", async () => {
    const settings = await trainedRun();
    const [weights, metrics] = [weightsOf(settings), metricsOf(settings)];
    for (const missing of [["model", "report.html", "tensorboard"], ["checkpoints"]]) {
      for (const name of missing) rmSync(join(settings.out, name), { recursive: true });
      const result = await pretrain(settings, { onStep: () => expect.unreachable() });
      expect([result.status, existsSync(result.report), weightsOf(settings), metricsOf(settings)]).toEqual([
        "finished",
        true,
        weights,
        metrics,
      ]);
    }
    await expect(pretrain(withChanges(settings, { training: { steps: 9 } }))).rejects.toThrow(/cannot be extended/);
  });

  test("takes more steps and moved data, and keeps what it chose for itself", async () => {
    const settings = smallRun({ training: { precision: undefined } });
    await pretrain(settings);
    const [weights, chosen] = [weightsOf(settings), readJson(settings.out, "run.json").config];
    const moved = `${settings.data[0]}.moved`;
    copyFileSync(settings.data[0], moved);
    await pretrain(withChanges(settings, { data: [moved], training: { steps: 30 } }));
    const { training, optimizer } = readJson(settings.out, "run.json").config;
    expect([training, optimizer]).toEqual([{ ...chosen.training, steps: 30 }, chosen.optimizer]);
    expect(lossesOf(settings)).toHaveLength(30);
    expect(weightsOf(settings)).not.toEqual(weights);
  });

  test("run.json's config works as settings", async () => {
    const settings = smallRun({ exits: { layerSkip: {} }, model: { arch: "gpt2" } });
    await pretrain(settings);
    const repeat = { ...readJson(settings.out, "run.json").config, out: smallRun().out };
    await pretrain(repeat);
    expect(weightsOf(repeat)).toEqual(weightsOf(settings));
  });

  test.each([
    [
      { optimizer: { lr: 0.5 }, model: { layers: 4 } },
      /`model.layers` was 3 and is now 4[\s\S]*`optimizer.lr` was 0.02 and is now 0.5/,
    ],
    [{ valTokens: 20 }, /`valTokens` was/],
    [{ training: { precision: "bf16" } }, /`training.precision` was "fp32"/],
    [{ training: { steps: 7 } }, /`training.steps` was 8 and is now 7/],
    [{ data: [import.meta.filename] }, /the data or its tokenizer is not the same/],
  ])("refuses %j, and leaves the run alone", async (changes, message) => {
    const settings = await trainedRun({}, 3);
    const state = () => [
      readFileSync(join(settings.out, "run.json"), "utf8"),
      metricsOf(settings),
      savedSteps(settings),
    ];
    const before = state();
    await expect(pretrain(withChanges(settings, changes))).rejects.toThrow(message);
    expect(state()).toEqual(before);
  });

  test("refuses a folder that holds someone else's files, or a newer run", async () => {
    const settings = smallRun();
    mkdirSync(join(settings.out, "checkpoints", "step-700"), { recursive: true });
    await expect(pretrain(settings)).rejects.toThrow(/holds checkpoints but no run.json/);
    writeFileSync(join(settings.out, "run.json"), JSON.stringify({ formatVersion: 2 }));
    await expect(pretrain(settings)).rejects.toThrow(/format version 2/);
  });
});

describe("a loss that turns NaN", () => {
  // Weight decay at this rate multiplies the weights by about -1,000 at every step.
  const exploding = { optimizer: { lr: 1e4, schedule: "constant" }, training: { steps: 100 } };

  test("stops the run, and keeps the last good checkpoint", async () => {
    const settings = smallRun({
      // The rate passes 1 after a few steps.
      optimizer: { lr: 20, warmupSteps: 100 },
      training: { steps: 100 },
      saving: { every: 1, keep: 1 },
    });
    const error = await pretrain(settings).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(DivergenceError);
    const [kept] = savedSteps(settings);
    expect(error.message).toContain(`The last good checkpoint is ${join(settings.out, "checkpoints", `step-${kept}`)}`);
    expect(Number.isFinite((await evaluate(settings.out, settings)).exits.at(-1).loss)).toBe(true);
    expect(["report.html", "model"].map((name) => existsSync(join(settings.out, name)))).toEqual([true, false]);
  });

  test("before any checkpoint, leaves the folder free for other settings", async () => {
    const settings = smallRun(exploding);
    await expect(pretrain(settings)).rejects.toThrow(/Training diverged: .* at step \d+. No checkpoint/);
    await pretrain(withChanges(settings, { optimizer: { lr: 0.01 }, training: { steps: 2 } }));
    expect(lossesOf(settings)).toHaveLength(2);
  });
});

describe("a dry run", () => {
  test.each([
    ["gpt2", 124_439_808],
    ["smollm2-135m", 134_515_008],
  ])("counts %s as its model card does", async (preset, parameters) => {
    expect(await dryRun({ preset, exits: { layers: [] } })).toMatchObject({ parameters });
  });

  test("resolves the tiny preset, and writes nothing", async () => {
    const { out } = smallRun();
    expect((await dryRun({ out })).config).toMatchObject({
      model: { arch: "llama", layers: 6, hidden: 256, heads: 4, ffn: 704, vocabSize: 4096, tiedEmbeddings: true },
      exits: { layers: [2, 4], head: "norm", lossWeights: [0.25, 0.5] },
      training: { batchSize: 16, seqLength: 128, steps: 600 },
    });
    expect(existsSync(out)).toBe(false);
  });
});
