// The folders in fixtures/ come from tools/python/encoder_fixture.py.
import { cpSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../../../checkpoint/test/scratch.js";
import { readJson } from "../tiny-model.js";

export const encoderFixture = (name) => join(import.meta.dirname, "fixtures", name);

/** What sentence-transformers or transformers computes. */
export const expectedOf = (name) => readJson(encoderFixture(name), "expected.json");

/** A temporary copy. `changes` has, for a file, fields to change or a list to replace it with. */
export function encoderCopy(name, changes) {
  const folder = scratchFolder();
  cpSync(encoderFixture(name), folder, { recursive: true });
  for (const [file, change] of Object.entries(changes)) {
    const old = existsSync(join(folder, file)) ? readJson(folder, file) : {};
    writeFileSync(join(folder, file), JSON.stringify(Array.isArray(change) ? change : { ...old, ...change }));
  }
  return folder;
}
