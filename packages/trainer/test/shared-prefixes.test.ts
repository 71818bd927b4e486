import { paddedBatch } from "@offramp/data";
import { EarlyExitModel, Objective } from "@offramp/early-exit";
import { openBackend } from "@offramp/kernels";
import { adaptingOf } from "@offramp/models";
import { loraSettingsSchema } from "@offramp/models/settings";
import { expect, test } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { relativeError } from "../../kernels/test/closeness.js";
import { skipTorch } from "../../kernels/test/torch.js";
import { completeLora } from "../dist/config/lora.js";
import { shapeConfig } from "../dist/config/resolve.js";
import { pretrainSettingsSchema } from "../dist/config/schema.js";
import { fittingSize, tokensIn } from "../dist/shard/micro-batches.js";
import { sharePrefixes, sharingOf } from "../dist/shard/shared-prefixes.js";
import { withChanges } from "./small-run.js";

const LONGEST = 10;
const BASE = {
  out: "unused",
  model: { layers: 2, hidden: 8, heads: 2, ffn: 8, vocabSize: 263 },
  exits: { layers: [1] },
  training: { steps: 1, seqLength: LONGEST },
};
const SHARING = { scoreCost: 1e-4, maskCost: 0, isDense: false, plannedLength: LONGEST };

/** A token for each letter. Capitals are learnt. */
const exampleOf = (text) => ({
  tokens: Int32Array.from(text.toLowerCase(), (letter) => letter.charCodeAt(0)),
  isReply: Uint8Array.from(text, (letter) => Number(letter < "a")),
});
const batchOf = (...texts) => paddedBatch(texts.map(exampleOf));
/** In one sequence, as `packing` lays examples out. */
function packedOf({ inputs, targets, lengths, sequenceLength }) {
  const rows = [...inputs.keys()].filter((row) => row % sequenceLength < lengths[Math.floor(row / sequenceLength)]);
  const positions = Int32Array.from(rows, (row) => row % sequenceLength);
  return {
    ...{ positions, sequenceLength: rows.length, lengths: Int32Array.of(rows.length) },
    inputs: Int32Array.from(rows, (row) => inputs[row]),
    targets: Int32Array.from(rows, (row) => targets[row]),
    visible: Int32Array.from([...positions].flatMap((position, at) => [at - position, at + 1])),
  };
}
const textOf = ({ inputs }) => String.fromCharCode(...inputs);

/** Two system prompts, of which one is followed at once by a reply; replies that begin alike; and a loner. */
const TEXTS = ["systemaXY", "promptQRstU", "systembcXZ", "loNE", "promptQRsuV", "systemdW"];

test("rows that have no loss are shared, group by group, and padding goes", () => {
  const batch = batchOf(...TEXTS);
  const shared = sharePrefixes(batch, SHARING, TEXTS.length);
  expect(textOf(shared)).toBe(["lon", "promp", "tqrst", "tqrsu", "system", "ax", "d", "bcx"].join(""));
  expect([batch.inputs.length, tokensIn(batch), shared.sequenceLength]).toEqual([60, 47, 30]);
});

const VARIANTS = {
  "a window, a block head and a drafter": {
    settings: { model: { kvHeads: 1 }, exits: { head: "block" } },
    window: 4,
    drafter: { layer: 0, attention: true, ffn: 8 },
  },
  "learned positions, from packed rows": { settings: { model: { arch: "gpt2" } }, isPacked: true },
  "LoRA and progressive layer drop": { settings: { exits: { progressiveLayerDrop: { gamma: 1 } } }, rank: 2 },
};

/** Each head's total loss, and then every parameter's gradient. */
function learn(ops, { settings, window, drafter, rank }, batch) {
  const { config, architecture: plain } = shapeConfig(pretrainSettingsSchema.parse(withChanges(BASE, settings)));
  const layerSpecs = plain.layerSpecs.map((spec) => ({ ...spec, mixer: { ...spec.mixer, window } }));
  const architecture = { ...plain, layerSpecs, maxPositions: LONGEST };
  const adapting = rank && adaptingOf(architecture, completeLora(loraSettingsSchema.parse({ rank })));
  const model = new EarlyExitModel(architecture, { ...config.exits, drafter }, undefined, adapting);
  const parameters = [...new Set([...model.parameters, ...model.backbone.adapterParameters])];
  for (const [at, parameter] of parameters.entries()) {
    parameter.value = ops.variable(parameter.shape);
    parameter.gradient = ops.variable(parameter.shape);
    const values = Float32Array.from({ length: parameter.size }, (_, index) => 0.5 * Math.sin(at + index * index));
    ops.assign(parameter.value, values);
  }
  const objective = new Objective(model, config.exits, { seed: 0, totalSteps: 9 });
  const losses = [...objective.forward(ops, batch, { step: 2, firstSequence: 0, stepTokens: 1 })().values()];
  const totals = losses.map((rows) => ops.read(rows).reduce((sum, loss) => sum + loss));
  const gradients = parameters.map(({ name, gradient }) => [name, [...ops.read(gradient)]]);
  for (const part of [...losses, ...parameters]) part.dispose();
  return [["losses", totals], ...gradients];
}

const CASES = ["native", "reference", "torch"].flatMap((backend) =>
  Object.keys(VARIANTS)
    .filter((_, at) => ALL_CASES || backend === "native" || at === 0)
    .map((name) => [backend, name]),
);

test.for(CASES)("on %s, sharing changes no loss or gradient with %s", async ([backend, name], { skip }) => {
  skip(backend === "torch" && Boolean(skipTorch));
  const [variant, alone] = [VARIANTS[name], batchOf(...TEXTS)];
  const ops = await openBackend({ backend, precision: "fp32", device: "cpu", threads: 1 });
  const given = variant.isPacked ? packedOf(alone) : alone;
  // Where hidden scores cost something, several sequences are the cheapest, and so there is some padding.
  const shared = sharePrefixes(given, { ...SHARING, isDense: backend !== "native", scoreCost: 0.01 }, TEXTS.length);
  expect([shared.inputs.length, shared.sequenceLength]).toEqual(backend === "native" ? [30, 30] : [36, 18]);
  const expected = learn(ops, variant, alone);
  for (const [at, [what, values]] of learn(ops, variant, shared).entries())
    expect(relativeError(values, expected[at][1]), what).toBeLessThan(1e-4);
});

test("a batch is left alone where sharing does not pay, or it is not of examples", () => {
  const [batch, unlike] = [batchOf(...TEXTS), batchOf("abcdefgHI", "jklmnopQR")];
  expect(sharePrefixes(unlike, SHARING, 2)).toBe(unlike);
  expect(sharePrefixes(batch, { ...SHARING, maskCost: 1024 }, 6)).toBe(batch);
  const text = { ...batch, lengths: undefined };
  expect(sharePrefixes(text, SHARING, 6)).toBe(text);
});

test("rows stay where they are if each example draws its own masks", () => {
  const shares = (changes, lora = undefined) => {
    const { config, architecture } = shapeConfig(pretrainSettingsSchema.parse(withChanges(BASE, changes)));
    return sharingOf(architecture, { ...config, lora }, { name: "native", onHost: true }) !== undefined;
  };
  const layerSkip = { exits: { layers: undefined, layerSkip: {} } };
  const found = [shares({}), shares({ model: { dropout: 0.1 } }), shares({}, { dropout: 0.1 }), shares(layerSkip)];
  expect(found).toEqual([true, false, false, false]);
});

test("a micro-batch takes as many examples as fit in its rows", () => {
  const batch = batchOf(...[..."abcdefgh"].map((letter) => `sameprefi${letter}X`));
  // Nine rows are shared, and each example adds one.
  expect([1, 2].map((room) => fittingSize(batch, 1, SHARING, room))).toEqual([1, 8]);
  expect(fittingSize(batch, 2, SHARING, 2)).toBe(4);
});
