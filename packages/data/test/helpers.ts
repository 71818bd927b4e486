import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { InputError } from "@offramp/base";
import { trainTokenizer } from "@offramp/tokenizer";
import { expect, onTestFinished } from "vitest";
import { listFiles } from "../src/files/listing.js";
import { openDataset } from "../src/index.js";
import { readRecords } from "../src/records/records.js";

export const SEEDED = { seed: 1, numRuns: 100 };

export const tokenizer = await trainTokenizer(["the cat and the dog saw the café"], { vocabSize: 280 });

/** Writes the files into a temporary folder, and returns a function that gives paths inside it. */
export function filesOf(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "offramp-data-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const at = (name = "") => join(folder, name);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), content);
  }
  return at;
}

/** A frame of raw blocks with no checksum, which needs no compressor. */
export function zstdOf(content, blockLength = 100_000) {
  const bytes = Buffer.from(content);
  const parts = [Buffer.from("28b52ffd0058", "hex")];
  for (let at = 0; at === 0 || at < bytes.length; at += blockLength) {
    const block = bytes.subarray(at, at + blockLength);
    const header = Buffer.alloc(3);
    header.writeUIntLE(8 * block.length + Number(at + blockLength >= bytes.length), 0, 3);
    parts.push(header, block);
  }
  return Buffer.concat(parts);
}

export function jsonLines(...texts) {
  return texts.map((text) => `${JSON.stringify({ text })}\n`).join("");
}

export function tokensOf(...documents) {
  return documents.flatMap((text) => [...tokenizer.encodeDocument(text), tokenizer.endOfTextId]);
}

export function readAll(stream) {
  return Array.from(stream.read(0, stream.length));
}

/** The counts and all the ids of a dataset. */
export async function read(path, options = {}) {
  const { stream, ...counts } = await openDataset({ paths: [path], tokenizer, cacheDir: filesOf()(), ...options });
  const ids = readAll(stream);
  stream.close();
  return { ...counts, ids };
}

/** A stream whose token at each position is that position, modulo 2^31. */
export function countingStream(length) {
  return {
    length,
    read(start, count) {
      expect(start + count).toBeLessThanOrEqual(length);
      return Int32Array.from({ length: count }, (_, at) => (start + at) % 2 ** 31);
    },
    close() {},
  };
}

export async function expectRefusal(promise, message) {
  await expect(promise).rejects.toThrow(InputError);
  await expect(promise).rejects.toThrow(message);
}

export async function* recordsIn(options) {
  yield* readRecords((await listFiles(options)).files, options);
}
