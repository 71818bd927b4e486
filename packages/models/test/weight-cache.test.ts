import {
  chmodSync,
  cpSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { EarlyExitModel } from "@offramp/early-exit";
import { nativeStatus, openBackend, randomKey, randomUniform } from "@offramp/kernels";
import { Packer } from "@offramp/transformer";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ALL_CASES } from "../../base/test/all-cases.js";
import { scratchFolder } from "../../checkpoint/test/scratch.js";
import {
  clearWeightCache,
  loadEncoderModel,
  loadPackedModel,
  openModel,
  weightCacheStatus,
  withWeightCache,
} from "../src/index.js";
import { oneSequence } from "./decode.js";
import { encoderFixture } from "./encoders/tiny-encoders.js";
import { pathOf } from "./gguf/files.js";
import { rewriteTensors } from "./helpers.js";
import { tinyModel } from "./tiny-model.js";
import { tunedExits } from "./tuned-exits.js";

const ops = await openBackend({ backend: "native", threads: 1 });
const handles = await open(import.meta.filename).then((file) => file.close().then(() => Object.getPrototypeOf(file)));
const onPosix = test.skipIf(process.platform === "win32");
let cacheDir = "";

beforeEach(() => {
  cacheDir = scratchFolder();
  vi.stubEnv("OFFRAMP_WEIGHT_CACHE_GB", "");
});
afterEach(() => void vi.useRealTimers());

const logitsOf = (model) => oneSequence(model).logits([3, 1, 4]);
const uncached = async (folder) => logitsOf((await loadPackedModel(folder, ops)).model);
const inCache = (name = "") => join(cacheDir, "packed-weights", name);
const filesOf = (ending) => readdirSync(inCache()).flatMap((name) => (name.endsWith(ending) ? inCache(name) : []));

/** Also counts the matrices that had to be packed. */
async function load(folder, options = {}, backend = ops) {
  const create = vi.spyOn(backend.matrixStorage, "create");
  try {
    const { model } = await loadPackedModel(folder, backend, { cacheDir, leastCachedBytes: 0, ...options });
    return { model, logits: logitsOf(model), packed: create.mock.calls.length };
  } finally {
    create.mockRestore();
  }
}

/** Changes the file where it lies, and puts its mtime back. */
function overwrite(path, change) {
  utimesSync(path, 1e9, 1e9);
  return () => {
    const bytes = readFileSync(path);
    change(bytes);
    writeFileSync(path, bytes, { flag: "r+" });
    utimesSync(path, 1e9, 1e9);
  };
}

/** Of a matrix's last value, in a file of fp32. */
function positionOf(bytes, name = "model.layers.1.mlp.down_proj.weight") {
  const start = 8 + bytes.readUInt32LE();
  return start + JSON.parse(bytes.subarray(8, start))[name].data_offsets[1] - 4;
}

const aMinuteOn = () => vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000 });

test.each(ALL_CASES ? ["qwen3", "gpt2", "llama3-sharded-bf16"] : ["llama3-sharded-bf16"])(
  "a second start of %s, or of a copy of it, packs nothing and gives the same bits",
  async (variant) => {
    const folder = tinyModel(variant);
    const [expected, first] = [await uncached(folder), await load(folder)];
    expect(first).toMatchObject({ logits: expected, packed: expect.toSatisfy((count) => count > 0) });
    expect(await load(tinyModel(variant))).toMatchObject({ logits: expected, packed: 0 });
    const { bytes, models } = await weightCacheStatus(cacheDir);
    expect(models).toMatchObject([{ source: expect.stringContaining(folder), weightType: first.model.weightType }]);
    expect(await clearWeightCache(cacheDir)).toBe(bytes);
    expect(readdirSync(inCache())).toEqual([]);
  },
);

test("a second start of a GGUF file, a quantised model or an encoder packs nothing either", async () => {
  for (const path of [pathOf("mixed.gguf"), join(import.meta.dirname, "quantized/fixtures/version-1")]) {
    for (const options of ALL_CASES ? [{}, { weightType: "int6" }] : [{}]) {
      const { logits, packed } = await load(path, options);
      expect(packed).toBeGreaterThan(0);
      expect(await load(path, options)).toMatchObject({ logits, packed: 0 });
    }
  }
  const embed = async (matrixStorage) => {
    const options = { cacheDir, leastCachedBytes: 0 };
    const { model } = await loadEncoderModel(encoderFixture("embedder"), { ...ops, matrixStorage }, options);
    return model.read([{ ids: [3, 1, 4], unpooled: 0 }]);
  };
  const [first, create] = [await embed(ops.matrixStorage), vi.fn()];
  expect(await embed({ ...ops.matrixStorage, create })).toEqual(first);
  expect(create).not.toHaveBeenCalled();
});

test("each weight type, instruction set and tensor rank has matrices of its own, which keep their scales", async () => {
  const folder = tinyModel("gpt2");
  const { packed } = await load(folder);
  expect(await load(folder, { weightType: "int4" })).toMatchObject({ packed });
  if ((await nativeStatus()).instructionSets.length > 1) {
    vi.stubEnv("OFFRAMP_ISA", "baseline");
    expect(await load(folder, {}, await openBackend({ backend: "native", threads: 1 }))).toMatchObject({ packed });
    vi.stubEnv("OFFRAMP_ISA", "");
  }
  const { model: whole, weights } = await openModel(folder);
  const findScales = vi.fn(async (inputs) => Float32Array.from({ length: inputs }, (_, at) => 1 + at));
  const rowOfRank = async (rank, leastCachedBytes) => {
    const model = new EarlyExitModel(whole.config, whole.layout, { rank, size: 2, granule: 1 });
    const { weight } = model.backbone.sublayers[1].layers.contract;
    await withWeightCache(weights, ops, { cacheDir, leastCachedBytes }, (source) =>
      new Packer(ops, source, "int8", rank).load(weight, {
        type: "int8",
        findScales: () => findScales(weight.shape[1]),
      }),
    );
    return ops.read(weight.packed.lookUp(Int32Array.of(0)));
  };
  for (const rank of [0, 1, 0]) expect(await rowOfRank(rank, 0)).toEqual(await rowOfRank(rank, Infinity));
  expect(findScales).toHaveBeenCalledTimes(5);
  await weights.close();
});

test("exits come and go over one copy of their base", async () => {
  const base = tinyModel("qwen3");
  await load(base);
  const [backbone] = filesOf(".packed");
  const { folder, model } = await tunedExits(base, { vocabulary: [1, 2, 5] });
  const own = model.exitParameters.filter(({ role }) => role !== "vector").length;
  expect((await load(folder)).packed).toBe(own + 1);
  expect((await load(folder)).packed).toBe(0);
  expect((await load((await tunedExits(base, { vocabulary: [1, 2, 6] })).folder)).packed).toBe(1);
  expect((await load(base)).packed).toBe(0);
  expect(filesOf(".packed")).toContain(backbone);
});

test("a source's hash is remembered once it has settled, until one value is overwritten in place", async () => {
  const folder = await rewriteTensors(tinyModel("qwen3"), (tensors) => tensors);
  const path = join(folder, "model.safetensors");
  const edit = overwrite(path, (bytes) => bytes.writeFloatLE(9, positionOf(bytes)));
  const before = await load(folder);
  expect(filesOf(".source")).toEqual([]);
  aMinuteOn();
  await load(folder);
  const digest = vi.spyOn(crypto.subtle, "digest");
  expect((await load(folder)).packed).toBe(0);
  expect(digest).not.toHaveBeenCalled();
  edit();
  const after = await load(folder);
  expect(after.logits).not.toEqual(before.logits);
  expect(after.logits).toEqual(await uncached(folder));
  overwrite(path, (bytes) => bytes.writeFloatLE(Number.NaN, positionOf(bytes)))();
  for (const _ of [1, 2]) await expect(load(folder)).rejects.toThrow("holds NaN");
});

test("what is packed while its source changes is not kept", async () => {
  const folder = await rewriteTensors(tinyModel("qwen3"), (tensors) => tensors);
  const edit = overwrite(join(folder, "model.safetensors"), (bytes) => bytes.writeFloatLE(9, positionOf(bytes)));
  const { create } = ops.matrixStorage;
  const editing = (spec) => {
    edit();
    return create(spec);
  };
  await load(folder, {}, { ...ops, matrixStorage: { ...ops.matrixStorage, create: editing } });
  expect(filesOf(".packed")).toEqual([]);
});

test("an entry that is cut or has any bit changed is made again", async () => {
  const folder = tinyModel("qwen3");
  const { logits, packed } = await load(folder);
  const [path] = filesOf(".packed");
  const sound = readFileSync(path);
  const runs = Number(process.env.FUZZ_RUNS ?? (ALL_CASES ? 60 : 2));
  const drawn = Array.from({ length: runs }, (_, run) =>
    Math.floor(randomUniform(randomKey(0, "damage"), run, 0) * sound.length),
  );
  for (const [run, at] of [0, sound.length - 1, sound.length - 40, ...drawn].entries()) {
    rmSync(path);
    writeFileSync(path, sound.with(at, sound[at] ^ (1 << (run % 8))), { mode: 0o600 });
    if (run % 3 === 0) truncateSync(path, at);
    expect(await load(folder)).toMatchObject({ logits, packed });
    expect(readFileSync(path).equals(sound)).toBe(true);
  }
});

onPosix("loads that start together share one entry, and a model outlives the clearing of its own", async () => {
  const folder = tinyModel("qwen3");
  const both = await Promise.all([1, 2].map(() => loadPackedModel(folder, ops, { cacheDir, leastCachedBytes: 0 })));
  expect(readdirSync(inCache())).toHaveLength(1);
  expect([inCache(), ...filesOf(".packed")].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  const { model, logits, packed } = await load(folder);
  writeFileSync(inCache("notes.txt"), "not ours");
  await clearWeightCache(cacheDir);
  expect([packed, readdirSync(inCache())]).toEqual([0, ["notes.txt"]]);
  for (const one of [model, ...both.map((loaded) => loaded.model)]) expect(logitsOf(one)).toEqual(logits);
});

test("the least recently used entry makes room, and one above the limit is not kept", async () => {
  const folder = tinyModel("qwen3");
  const typesHeld = async () => (await weightCacheStatus(cacheDir)).models.map(({ weightType }) => weightType).sort();
  for (const weightType of ["int8", "bf16"]) await load(folder, { weightType });
  vi.stubEnv("OFFRAMP_WEIGHT_CACHE_GB", ((await weightCacheStatus(cacheDir)).bytes / 1e9).toFixed(9));
  for (const path of filesOf(".packed")) utimesSync(path, 1e9, 1e9);
  for (const weightType of ["int8", "int4", "fp32"]) await load(folder, { weightType });
  expect(await typesHeld()).toEqual(["int4", "int8"]);
});

test("a full disk only means that nothing is cached", async () => {
  const folder = tinyModel("qwen3");
  vi.spyOn(handles, "writev").mockResolvedValueOnce({ bytesWritten: 100 });
  expect((await load(folder)).logits).toEqual(await uncached(folder));
  expect(readdirSync(inCache())).toEqual([]);
});

onPosix(
  "nothing is cached of a small model or a checkpoint, with a limit of 0, or where others can write",
  async () => {
    const folder = tinyModel("qwen3");
    const checkpoint = join(scratchFolder(), "checkpoints", "step-20");
    cpSync(folder, checkpoint, { recursive: true });
    await load(folder, { leastCachedBytes: undefined });
    await load(checkpoint);
    await load(folder, { cacheDir: join(folder, "config.json") });
    vi.stubEnv("OFFRAMP_WEIGHT_CACHE_GB", "0");
    await load(folder);
    expect(readdirSync(cacheDir)).toEqual([]);
    vi.stubEnv("OFFRAMP_WEIGHT_CACHE_GB", "lots");
    await expect(load(folder)).rejects.toThrow("Give a number of gigabytes");
    vi.stubEnv("OFFRAMP_WEIGHT_CACHE_GB", "1.5");
    expect(await weightCacheStatus(cacheDir)).toMatchObject({ problem: undefined, limitBytes: 1.5e9 });
    chmodSync(inCache(), 0o777);
    await load(folder);
    expect(await weightCacheStatus(cacheDir)).toMatchObject({
      problem: expect.stringMatching(/another user/),
      bytes: 0,
    });
  },
);
