import { closeSync, openSync, readdirSync, readFileSync, truncateSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { openSafetensors, writeSafetensors } from "../src/index.js";
import { expectInputError, scratchFolder } from "./scratch.js";

const bytesOf = (view) => Buffer.from(view.buffer, view.byteOffset, view.byteLength);
const entry = (dtype, shape, start, end) => ({ dtype, shape, data_offsets: [start, end] });
const tensor = (name, shape, values) => ({ name, shape, read: () => Float32Array.from(values) });
const scratchFile = () => join(scratchFolder(), "model.safetensors");

function rawFile(header, data = new Uint8Array()) {
  const json = Buffer.from(typeof header === "string" ? header : JSON.stringify(header));
  const path = scratchFile();
  writeFileSync(path, Buffer.concat([bytesOf(BigUint64Array.of(BigInt(json.length))), json, bytesOf(data)]));
  return path;
}

async function opened(path) {
  const file = await openSafetensors(path);
  onTestFinished(() => file.close());
  return file;
}

describe("writing", () => {
  test("any names, shapes, values and metadata come back unchanged", async () => {
    const path = scratchFile();
    const name = fc.oneof(fc.string({ unit: "grapheme" }), fc.constantFrom("__proto__", "constructor", "7"));
    const anyTensor = fc.tuple(name, fc.array(fc.nat(3), { maxLength: 3 })).chain(([name, shape]) => {
      const length = shape.reduce((a, b) => a * b, 1);
      return fc.float32Array({ minLength: length, maxLength: length }).map((values) => tensor(name, shape, values));
    });
    const anyTensors = fc.uniqueArray(anyTensor, { selector: ({ name }) => name, maxLength: 5 });
    const roundTrip = async (tensors, note) => {
      await writeSafetensors(path, tensors, { note });
      const file = await opened(path);
      expect(file.names.toSorted()).toEqual(tensors.map(({ name }) => name).sort());
      expect(file.metadata).toEqual({ note });
      for (const { name, shape, read } of tensors) {
        expect(file.shape(name)).toEqual(shape);
        expect(await file.read(name)).toEqual(read());
      }
      await file.close();
    };
    await fc.assert(fc.asyncProperty(anyTensors, name, roundTrip), { seed: 1, numRuns: 30 });
  });

  test("the bytes are those that the Python library writes", async () => {
    // safetensors.numpy.save({"a": numpy.array([[1, -2]], "float32")}, {"format": "pt"})
    const header = '{"__metadata__":{"format":"pt"},"a":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}} ';
    const path = scratchFile();
    await writeSafetensors(path, [tensor("a", [1, 2], [1, -2])], { format: "pt" });
    expect(readFileSync(path)).toEqual(readFileSync(rawFile(header, Float32Array.of(1, -2))));
  });

  test("large tensors may be views of one buffer that each read overwrites", async () => {
    const path = scratchFile();
    const shared = new Float32Array(1_100_001).map((_, index) => index).subarray(1);
    const marked = (mark) => shared.fill(mark, 0, 1);
    const tensors = [1, 2].map((mark) => ({ name: `t${mark}`, shape: [shared.length], read: () => marked(mark) }));
    await writeSafetensors(path, tensors);
    const file = await opened(path);
    const [first, second] = await Promise.all([file.read("t1"), file.read("t2")]);
    expect(bytesOf(first).equals(bytesOf(marked(1)))).toBe(true);
    expect(bytesOf(second).equals(bytesOf(marked(2)))).toBe(true);
  });

  test.each([
    ["has shape [3] but 2 values", [tensor("a", [3], [1, 2])]],
    ["already taken", [tensor("a", [], [1]), tensor("a", [], [1])]],
    ["already taken", [tensor("__metadata__", [], [1])]],
    ["invalid shape", [tensor("a", [-1, -1], [1])]],
  ])("a wrong call (%s) leaves no file", async (message, tensors) => {
    const folder = scratchFolder();
    await expect(writeSafetensors(join(folder, "model.safetensors"), tensors)).rejects.toThrow(message);
    expect(readdirSync(folder)).toEqual([]);
  });
});

describe("reading", () => {
  test("BF16, even at an odd offset", async () => {
    const header = { flag: entry("BOOL", [1], 0, 1), w: entry("BF16", [3], 1, 7) };
    const data = Buffer.concat([Buffer.of(1), bytesOf(Uint16Array.of(0x3f80, 0xc000, 0x4780))]);
    expect([...(await (await opened(rawFile(header, data))).read("w"))]).toEqual([1, -2, 65536]);
  });

  test("every F16 value, in a tensor of more than one chunk", async () => {
    const words = new Uint16Array(17 * 65536).map((_, index) => index + (index >> 16));
    const file = await opened(rawFile({ w: entry("F16", [words.length], 0, words.byteLength) }, words));
    const decode = (word) => {
      const [sign, exponent, fraction] = [word >> 15 ? -1 : 1, (word >> 10) & 31, (word & 1023) / 1024];
      if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
      return sign * (exponent ? 2 ** (exponent - 15) * (1 + fraction) : 2 ** -14 * fraction);
    };
    expect([0x3c00, 0x7bff, 0x0001, 0x8000].map(decode)).toEqual([1, 65504, 2 ** -24, -0]);
    const values = await file.read("w");
    const expected = new Float64Array(65536).map((_, word) => decode(word));
    expect(words.findIndex((word, index) => !Object.is(values[index], expected[word]))).toBe(-1);
  });

  test.each(["I32", "FUTURE"])("type %s fails only when it is read, naming the tensor", async (dtype) => {
    const path = rawFile({ ids: entry(dtype, [1], 0, 4), w: entry("F32", [], 4, 8) }, Float32Array.of(0, 5));
    const file = await opened(path);
    expect([...(await file.read("w"))]).toEqual([5]);
    await expectInputError(file.read("ids"), '"ids"', dtype, path);
  });

  test("a run of a tensor's values, but none past its end", async () => {
    const words = Uint16Array.of(0x3f80, 0xc000, 0x4780, 0x3f80);
    const file = await opened(rawFile({ a: entry("BF16", [3], 0, 6), b: entry("BF16", [1], 6, 8) }, words));
    const target = new Float32Array(2);
    await file.readInto("a", target, 1);
    expect([...target]).toEqual([-2, 65536]);
    await expect(file.readInto("a", target, 2)).rejects.toThrow(RangeError);
  });

  test("a stored tensor of more than one chunk is copied bit for bit", async () => {
    const words = new Uint16Array(2_200_001).map((_, index) => index % 65_521);
    const file = await opened(rawFile({ a: entry("F16", [words.length], 0, words.byteLength) }, words));
    const path = scratchFile();
    await writeSafetensors(path, [{ ...file.stored("a"), name: "b" }]);
    expect((await opened(path)).stored("b")).toMatchObject({ dtype: "F16", shape: [words.length] });
    expect(readFileSync(path).subarray(-words.byteLength).equals(bytesOf(words))).toBe(true);
  });

  test("an absent tensor has no shape and cannot be read", async () => {
    const file = await opened(rawFile({ __metadata__: null }));
    expect([file.names, file.metadata, file.shape("toString")]).toEqual([[], {}, undefined]);
    await expectInputError(file.read("toString"), 'no tensor "toString"');
  });

  // NTFS would write out the whole gap.
  test.skipIf(process.platform === "win32")("a payload past 4 GiB in a sparse file", async () => {
    const gap = 2 ** 32 + 8;
    const path = rawFile({ filler: entry("U8", [gap], 0, gap), w: entry("F32", [2], gap, gap + 8) });
    const position = readFileSync(path).length + gap;
    const descriptor = openSync(path, "r+");
    writeSync(descriptor, Float32Array.of(1.5, -7), 0, 8, position);
    closeSync(descriptor);
    expect([...(await (await opened(path)).read("w"))]).toEqual([1.5, -7]);
    expect(process.resourceUsage().maxRSS * 1024).toBeLessThan(2 ** 30);
  });

  test("a file cut at any byte is refused, also once it is open", async () => {
    const path = scratchFile();
    await writeSafetensors(path, [tensor("w", [2], [1, 2])]);
    const file = await opened(path);
    for (let size = readFileSync(path).length - 1; size >= 0; size--) {
      truncateSync(path, size);
      await expectInputError(openSafetensors(path), path, "truncated");
    }
    await expectInputError(file.read("w"), path, "truncated");
  });

  test.each([
    ["is not JSON", "{nope"],
    ["not a JSON object", []],
    ["not a map of strings", { __metadata__: { step: 1 } }],
    ["no valid type and shape", { w: null }],
    ["no valid type and shape", { w: entry("F32", [-2], 0, 8) }],
    ["invalid offsets", { w: entry("F32", [2], 8, 0) }],
    ["is F32 [3] but has 8 bytes", { w: entry("F32", [3], 0, 8) }],
    ["overlaps", { a: entry("F32", [2], 0, 8), b: entry("F32", [1], 4, 8) }],
    ["too long", { w: entry("F32", [1], 0, 4) }],
  ])("an inconsistent header: %s", async (message, header) => {
    const path = rawFile(header, new Uint8Array(8));
    await expectInputError(openSafetensors(path), path, message);
  });

  test("something other than a safetensors file", async () => {
    const path = scratchFile();
    await expectInputError(openSafetensors(path), path, "does not exist");
    await expectInputError(openSafetensors(scratchFolder()), "is a folder");
    writeFileSync(path, "<!doctype html><title>Sign in</title>");
    await expectInputError(openSafetensors(path), path, "not a valid safetensors file");
    writeFileSync(path, "version https://git-lfs.github.com/spec/v1\n");
    await expectInputError(openSafetensors(path), path, "git lfs pull");
  });
});
