import { readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { RunLog } from "../src/records/run-log.js";
import { encodeFileStart, encodeScalars } from "../src/records/tensorboard-events.js";
import { runFolderWith, trainRecord, validationRecord } from "./metrics-samples.js";

/** Made by TensorBoard's own writer, with tools/python/tensorboard_fixture.py. */
const reference = readFileSync(new URL("fixtures/tensorboard-events.bin", import.meta.url));

/** A protocol buffer message as [field number, integer or bytes] pairs. */
function fieldsOf(bytes) {
  let offset = 0;
  const varint = () => (bytes[offset] < 128 ? bytes[offset++] : bytes[offset++] - 128 + 128 * varint());
  const fields = [];
  while (offset < bytes.length) {
    const key = varint();
    const size = { 1: 8, 5: 4 }[key % 8] ?? varint();
    fields.push([key >> 3, key % 8 === 0 ? size : bytes.subarray(offset, offset + size)]);
    if (key % 8 !== 0) offset += size;
  }
  return fields;
}

function decodeEvents(bytes) {
  const events = [];
  for (let offset = 0; offset < bytes.length; offset += 16 + bytes.readUInt32LE(offset)) {
    const event = new Map(fieldsOf(bytes.subarray(offset + 12, offset + 12 + bytes.readUInt32LE(offset))));
    if (!event.has(5)) continue;
    const values = fieldsOf(event.get(5)).map(([, value]) => new Map(fieldsOf(value)));
    const scalars = Object.fromEntries(values.map((value) => [value.get(1).toString(), value.get(2).readFloatLE()]));
    events.push({ wallTime: event.get(1).readDoubleLE(), step: event.get(2) ?? 0, scalars });
  }
  return events;
}

const eventFiles = (run) => readdirSync(join(run, "tensorboard")).map((name) => join(run, "tensorboard", name));
const eventsOf = (run) => eventFiles(run).flatMap((path) => decodeEvents(readFileSync(path)));
const plotsOf = (run) => eventsOf(run).map(({ step, scalars }) => ({ step, scalars }));

async function logged(run, lastStep, records) {
  const log = await RunLog.open(run, lastStep);
  onTestFinished(() => log.close());
  for (const record of records) log.append(record);
  return log;
}

test("the bytes are those of TensorBoard's own writer", () => {
  const start = 1_700_000_000.25;
  const ours = Buffer.concat([
    encodeFileStart(start),
    encodeScalars(start + 1, 0, [["val/loss", 8.3]]),
    encodeScalars(
      start + 2,
      128,
      Object.entries({ "train/loss": 0, "train/learning_rate": 3e-4, diverged: Number.NaN }),
    ),
    encodeScalars(start + 3, 2 ** 40 + 1, [["é€".repeat(30), -1.5]]),
  ]);
  expect(ours.toString("hex")).toBe(reference.toString("hex"));
});

test("every metric has a tag, and is visible before the log is closed", async () => {
  const run = runFolderWith();
  const parameterNorms = { embedding: { weight: 3, gradient: 0.5 } };
  await logged(run, 0, [trainRecord(1, { parameterNorms }), validationRecord(1, [2, 4])]);
  expect(eventsOf(run).map(({ scalars }) => scalars)).toEqual([
    {
      "train/loss": 4,
      "train/gradient_norm": 1.5,
      "train/learning_rate": 0.125,
      "train_exit_loss/layer_2": 5,
      "speed/tokens_per_second": 1024,
      "speed/data_seconds": 0.125,
      "speed/forward_seconds": 0.5,
      "speed/backward_seconds": 1,
      "speed/optimizer_seconds": 0.25,
      "memory/peak_bytes": 2 ** 28,
      "weight_norm/embedding": 3,
      "gradient_norm/embedding": 0.5,
    },
    {
      "val/loss": 3,
      "val/perplexity": 30,
      "val/bits_per_byte": 1.5,
      "val_exit_loss/layer_2": 3.5,
      "val_exit_perplexity/layer_2": 35,
      "val_exit_bits_per_byte/layer_2": 1.75,
      "val_exit_agreement/layer_2": 0.5,
    },
  ]);
});

test.each([
  ["intact", () => undefined],
  ["torn", (run) => truncateSync(eventFiles(run)[0], 100)],
  ["deleted", (run) => rmSync(join(run, "tensorboard"), { recursive: true })],
])("a resumed run shows what an unbroken one does, when its events were %s", async (_, damage) => {
  const early = [trainRecord(1, { gradNorm: Number.POSITIVE_INFINITY }), trainRecord(2), validationRecord(2)];
  const late = [trainRecord(3, { exitLoss: {} })];
  const [unbroken, resumed] = [runFolderWith(), runFolderWith()];
  await logged(unbroken, 0, [...early, ...late]);
  (await logged(resumed, 0, [...early, trainRecord(3, { loss: 99 }), trainRecord(4)])).close();
  damage(resumed);
  await logged(resumed, 2, late);

  expect(plotsOf(resumed).map(({ step }) => step)).toEqual([1, 2, 2, 3]);
  expect(plotsOf(resumed)).toEqual(plotsOf(unbroken));
  const [first, second] = eventsOf(resumed);
  expect(second.wallTime - first.wallTime).toBeCloseTo(trainRecord(2).seconds);
});

test("a resume empties our file, starts one that sorts later, and leaves other programs' files", async () => {
  const run = runFolderWith();
  (await logged(run, 0, [trainRecord(1)])).close();
  const [before] = eventFiles(run);
  const foreign = join(run, "tensorboard", "events.out.tfevents.1.laptop");
  writeFileSync(foreign, reference);
  await logged(run, 1, []);
  const files = eventFiles(run).sort();
  expect(files).toEqual([foreign, before, expect.any(String)]);
  expect(files.slice(0, 2).map((path) => readFileSync(path).length)).toEqual([reference.length, 0]);
});
