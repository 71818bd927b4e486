// Fixtures come from tools/python/models_fixture.py.
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../../checkpoint/test/scratch.js";

const FIXTURES = join(import.meta.dirname, "fixtures");

/** Every name that `tinyModel` and `expectedOf` take: each family, and its variants. */
export const VARIANTS = readdirSync(FIXTURES, { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => name);

export const readJson = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));

/** What transformers computes with the model: `logits` for `ids`, and the `greedy` tokens after the first two. */
export const expectedOf = (variant) => readJson(FIXTURES, `${variant}.json`);

/** A temporary copy of a tiny model that transformers saved, with fields of its JSON files changed or removed. */
export function tinyModel(variant, changes = {}) {
  const folder = scratchFolder();
  cpSync(join(FIXTURES, variant), folder, { recursive: true });
  for (const [file, fields] of Object.entries(changes)) {
    writeFileSync(join(folder, file), JSON.stringify({ ...readJson(folder, file), ...fields }));
  }
  return folder;
}
