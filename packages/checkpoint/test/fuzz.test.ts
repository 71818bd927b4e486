import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { CheckpointStore, openSafetensors } from "../src/index.js";
import { damagedBytes, damagedJson, damagedJsonFile, expectReadOrRefused } from "./fuzz.js";
import { scratchFolder } from "./scratch.js";

test("a damaged safetensors file is refused, or holds no more than its bytes", async () => {
  const path = join(scratchFolder(), "model.safetensors");
  const header = {
    __metadata__: { format: "pt" },
    a: { dtype: "F32", shape: [2, 2], data_offsets: [0, 16] },
    b: { dtype: "BF16", shape: [4], data_offsets: [16, 24] },
    empty: { dtype: "F16", shape: [0, 3], data_offsets: [24, 24] },
  };
  const fileOf = (text) => {
    const length = BigUint64Array.of(BigInt(Buffer.byteLength(text)));
    return Buffer.concat([Buffer.from(length.buffer), Buffer.from(text), Buffer.alloc(24)]);
  };
  const sound = fileOf(JSON.stringify(header));
  const files = fc.oneof(damagedJson(header).map(fileOf), damagedBytes(sound), damagedBytes(sound, 8));
  const read = async (bytes) => {
    writeFileSync(path, bytes);
    const file = await openSafetensors(path);
    try {
      for (const name of file.names) expect((await file.read(name)).length).toBeLessThanOrEqual(12);
    } finally {
      await file.close();
    }
  };
  await read(sound);
  await expectReadOrRefused(files, read, 80);
});

test("a checkpoint with a damaged manifest is opened, skipped with a warning, or refused", async () => {
  const store = new CheckpointStore(scratchFolder());
  const { path } = await store.save(1, async (folder) => writeFileSync(join(folder, "a"), "weights"), { score: 2 });
  const manifest = join(path, "manifest.json");
  await expectReadOrRefused(damagedJsonFile(JSON.parse(readFileSync(manifest, "utf8"))), async (contents) => {
    writeFileSync(manifest, contents);
    let warnings = 0;
    const found = await store.open("last", () => warnings++);
    expect(warnings).toBe(found ? 0 : 1);
  });
});
